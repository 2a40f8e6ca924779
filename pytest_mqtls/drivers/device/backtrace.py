"""Turns the code addresses in a crash dump into functions and lines."""

import os
import re
import tempfile
from pathlib import Path

from pytest_mqtls.drivers.device import commands
from pytest_mqtls.drivers.device.families import ESP8266, Family

_TOOLCHAINS = (
    ".platformio/packages/toolchain-*/bin",
    ".arduino15/packages/esp*/tools/*/*/bin",
    ".espressif/tools/*/*/*/bin",
)
_MOST_ADDRESSES = 200
_LIMIT_S = 60


def decoded(dump: str, elf: bytes | None, family: Family = ESP8266) -> str:
    """Never raises, because the crash is what must be reported."""
    found = re.findall(rf"\b(?:0x)?({family.code_address})\b", dump)
    addresses = list(dict.fromkeys(found))[:_MOST_ADDRESSES]
    if not addresses:
        return ""
    if elf is None:
        return "To have the dump decoded, give the Product its `elf`."
    decoder = _decoder(family)
    if decoder is None:
        name, package = list(family.decoders.items())[-1]
        return f"To have the dump decoded, install {name} (Debian: {package})."
    with tempfile.NamedTemporaryFile(suffix=".elf") as file:
        file.write(elf)
        file.flush()
        done = commands.run([decoder, "-aipfC", "-e", file.name, *addresses], _LIMIT_S)
    if done.status != 0:
        return f"{decoder.name} cannot read `elf`: {done.last_lines(1).rpartition(': ')[2]}"
    lines = [line for line in done.output.splitlines() if not re.match(r"\w+: \?\? ", line)]
    if not lines:
        return "No address of the dump is in `elf`. Is that the file from which the image was made?"
    return "\n".join(["decoded, innermost first:", *lines])


def _decoder(family: Family) -> Path | None:
    toolchains = [found for pattern in _TOOLCHAINS for found in sorted(Path.home().glob(pattern))]
    folders = [*map(Path, os.get_exec_path()), *toolchains]
    programs = (found for name in family.decoders for folder in folders for found in folder.glob(name))
    return next((program for program in programs if os.access(program, os.X_OK)), None)
