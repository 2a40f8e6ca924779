"""Turns the code addresses in an ESP8266's crash dump into functions and lines."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from pytest_mqtls.drivers.device import commands

_DECODER = "xtensa-lx106-elf-addr2line"
_TOOLCHAINS = (
    ".platformio/packages/toolchain-xtensa*/bin",
    ".arduino15/packages/esp8266/tools/xtensa-lx106-elf-gcc/*/bin",
)
_CODE_ADDRESS = re.compile(r"\b(?:0x)?(40(?:10|2[0-9a-f])[0-9a-f]{4})\b")  # in IRAM or flash
_MOST_ADDRESSES = 200
_LIMIT_S = 60


def decoded(dump: str, elf: bytes | None) -> str:
    """Never raises: the crash is what must be reported."""
    addresses = list(dict.fromkeys(_CODE_ADDRESS.findall(dump)))[:_MOST_ADDRESSES]
    if not addresses:
        return ""
    if elf is None:
        return "To have the dump decoded, give the Product its `elf`."
    folders = [*os.get_exec_path(), *(str(found) for one in _TOOLCHAINS for found in Path.home().glob(one))]
    decoder = shutil.which(_DECODER, path=os.pathsep.join(folders))
    if decoder is None:
        return f"To have the dump decoded, install {_DECODER} (Debian: binutils-xtensa-lx106)."
    with tempfile.NamedTemporaryFile(suffix=".elf") as file:
        file.write(elf)
        file.flush()
        done = commands.run([decoder, "-aipfC", "-e", file.name, *addresses], _LIMIT_S)
    if done.status != 0:
        return f"{_DECODER} cannot read `elf`: {done.last_lines(1).rpartition(': ')[2]}"
    lines = [line for line in done.output.splitlines() if not re.match(r"\w+: \?\? ", line)]
    if not lines:
        return "No address of the dump is in `elf`. Is that the file from which the image was made?"
    return "\n".join(["decoded, innermost first:", *lines])
