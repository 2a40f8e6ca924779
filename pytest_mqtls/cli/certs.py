"""`mqtls certs`: makes a rig's certificates, and tells a sketch how to reach its broker."""

import re
from collections.abc import Mapping
from pathlib import Path

import click

from pytest_mqtls.cli._shared import PATH, rig_option
from pytest_mqtls.drivers.broker.settings import MUTUAL
from pytest_mqtls.errors import BadInput
from pytest_mqtls.rig import rigfile
from pytest_mqtls.roles import Endpoint, Site
from pytest_mqtls.system.certificates import write_private
from pytest_mqtls.system.clock import WallClock

_FIRST_LINE = "/* Written by `mqtls certs`. It may hold a password: keep it out of version control. */"


@click.command("certs")
@rig_option
@click.option("--header", type=PATH, help="Write address, ports, CA and login to this C header.")
def command(rig: Path | None, header: Path | None) -> None:
    """Make the rig's certificates, and list its broker's ports."""
    spec = rigfile.load(rig)
    if header and not spec.setting("broker", "address"):
        raise BadInput(
            "a sketch needs a broker that it can reach: give --rig a file that sets broker.address"
        )
    choice = spec.choices["broker"]
    if not hasattr(choice.driver.module, "endpoints"):
        raise BadInput(f"{choice.driver} cannot list its ports and certificates")
    site = Site(spec.name, WallClock(), spec.state, spec.state, spec.base)
    endpoints: Mapping[str, Endpoint] = choice.driver.module.endpoints(choice.settings, site)
    for name, endpoint in endpoints.items():
        where = f"{endpoint.address}:{endpoint.port}" if endpoint.port else "unix socket"
        click.echo(f"{name:15} {where:21} {endpoint.credentials.ca if endpoint.credentials else ''}".rstrip())
    if header:
        users_ca = spec.setting("broker", "ca")
        _write(header, _header(endpoints, spec.base / users_ca.expanduser() if users_ca else None))
        click.echo(f"wrote {header}")


def _header(endpoints: Mapping[str, Endpoint], users_ca: Path | None) -> str:
    first = next(iter(endpoints.values()))
    macros = {
        "ADDRESS": _literal(first.address),
        "USERNAME": _literal(first.username),
        "PASSWORD": _literal(first.password),
    }
    if "plain" in endpoints:
        macros["PORT"] = str(endpoints["plain"].port)
    cas = {name: each.credentials.ca for name, each in endpoints.items() if each.credentials}
    cas = {name: ca for name, ca in cas.items() if not name.endswith(MUTUAL)}
    if cas:
        usual = next((name for name, ca in cas.items() if ca == users_ca), next(iter(cas))).upper()
        macros |= {"TLS_PORT": f"MQTLS_TLS_PORT_{usual}", "CA": f"MQTLS_CA_{usual}"}
    for name, ca in cas.items():
        macros[f"TLS_PORT_{name.upper()}"] = str(endpoints[name].port)
        # Only the certificates: a user's file may hold a key too.
        pem = re.findall(r"(?s)-+BEGIN CERTIFICATE-+.*?-+END CERTIFICATE-+", ca.read_text(errors="replace"))
        lines = [_literal(line + "\n") for line in "\n".join(pem).splitlines()]
        macros[f"CA_{name.upper()}"] = " \\\n    ".join(lines)
    defines = [f"#define MQTLS_{name} {value}" for name, value in macros.items()]
    return "\n".join([_FIRST_LINE, "#pragma once", "", *defines, ""])


def _literal(text: str) -> str:
    """Octal escapes end after three digits, whatever follows. A question mark could start a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else "\\n" if byte == 10 else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


def _write(path: Path, text: str) -> None:
    try:
        old = path.read_text(errors="replace") if path.exists() else ""
        if old and not old.startswith(_FIRST_LINE):
            raise BadInput(f"{path} was not written by `mqtls certs`; delete it, or choose another name")
        if old != text:  # else the sketch would be built again for nothing
            path.parent.mkdir(parents=True, exist_ok=True)
            write_private(path, text.encode())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
