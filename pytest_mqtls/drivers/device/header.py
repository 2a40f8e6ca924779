"""The C header that tells a sketch how to reach the rig's network and broker."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_mqtls.drivers.broker.settings import MUTUAL
from pytest_mqtls.drivers.device.commands import PASSWORD_VARIABLE, SSID_VARIABLE
from pytest_mqtls.drivers.device.job import Wifi
from pytest_mqtls.errors import BadInput, cannot_write
from pytest_mqtls.roles import Endpoint
from pytest_mqtls.system.certificates import write_private

ANY_NETWORK = Wifi("emulated-network", "emulated-passphrase")
"""An emulated chip joins whatever it asks for. A passphrase makes it derive a key, as a board would."""

_FIRST_LINE = "/* Written by `mqtls certs`. It may hold a password: keep it out of version control. */"
# For listeners that have only a unix socket. An emulated chip reaches them on whichever port it dials.
_USUAL_PORT, _USUAL_TLS_PORT = 1883, 8883


def network_of_the_rig() -> Wifi:
    return Wifi(os.environ.get(SSID_VARIABLE, ""), os.environ.get(PASSWORD_VARIABLE, ""))


def write(path: Path, endpoints: Mapping[str, Endpoint], users_ca: Path | None, wifi: Wifi) -> None:
    text = _header(endpoints, users_ca, wifi)
    try:
        old = path.read_text(errors="replace") if path.exists() else ""
        if old and not old.startswith(_FIRST_LINE):
            raise BadInput(f"{path} was not written by `mqtls certs`; delete it, or choose another name")
        if old != text:  # else the sketch would be built again for nothing
            path.parent.mkdir(parents=True, exist_ok=True)
            write_private(path, text.encode())
    except OSError as error:
        raise cannot_write(path, error) from None


def _header(endpoints: Mapping[str, Endpoint], users_ca: Path | None, wifi: Wifi) -> str:
    first = next(iter(endpoints.values()))
    macros = {
        "ADDRESS": _literal(first.address),
        "USERNAME": _literal(first.username),
        "PASSWORD": _literal(first.password),
    }
    if "plain" in endpoints:
        macros["PORT"] = str(endpoints["plain"].port or _USUAL_PORT)
    cas = {name: each.credentials.ca for name, each in endpoints.items() if each.credentials}
    cas = {name: ca for name, ca in cas.items() if not name.endswith(MUTUAL)}
    if cas:
        usual = next((name for name, ca in cas.items() if ca == users_ca), next(iter(cas))).upper()
        macros |= {"TLS_PORT": f"MQTLS_TLS_PORT_{usual}", "CA": f"MQTLS_CA_{usual}"}
    for name, ca in cas.items():
        macros[f"TLS_PORT_{name.upper()}"] = str(endpoints[name].port or _USUAL_TLS_PORT)
        # Only the certificates: a user's file may hold a key too.
        pem = re.findall(r"(?s)-+BEGIN CERTIFICATE-+.*?-+END CERTIFICATE-+", ca.read_text(errors="replace"))
        lines = [_literal(line + "\n") for line in "\n".join(pem).splitlines()]
        macros[f"CA_{name.upper()}"] = " \\\n    ".join(lines)
    defines = [f"#define MQTLS_{name} {value}" for name, value in macros.items()]
    if wifi.ssid:
        for name, value in ((SSID_VARIABLE, wifi.ssid), (PASSWORD_VARIABLE, wifi.password)):
            defines += [f"#ifndef {name}", f"#define {name} {_literal(value)}", "#endif"]
    return "\n".join([_FIRST_LINE, "#pragma once", "", *defines, ""])


def _literal(text: str) -> str:
    """Octal escapes end after three digits, whatever follows. A question mark could start a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else "\\n" if byte == 10 else f"\\{byte:03o}"
        for byte in os.fsencode(text)
    )
    return f'"{"".join(characters)}"'
