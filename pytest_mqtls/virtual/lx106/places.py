"""From addresses to the functions, files and lines of the source, and from names back to functions.

The host's binutils do the work. They come with gcc, and read any ELF file's names and lines.
"""

import re
import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_mqtls.system.processes import program, run
from pytest_mqtls.virtual.lx106.image import Image, Symbol

_LIMIT_S = 60
_ROM = range(0x40000000, 0x40010000)
_CLONE = re.compile(r"[.$](constprop|isra|part|lto_priv|cold)\b.*")
_FILE_AND_LINE = re.compile(r"(?:.*[/\\])?([^/\\]+):([1-9]\d*)")


@dataclass(frozen=True)
class Place:
    function: str
    file: str = ""
    """Without its folder. Empty if that code was built without -g."""
    line: int = 0

    def __str__(self) -> str:
        return f"`{self.function}` ({self.file}:{self.line})" if self.file else f"`{self.function}`"


def symbol_at(image: Image, address: int) -> Symbol | None:
    """Code written in assembly, and the ROM's, has symbols with no size."""
    index = bisect_right(image.symbols, address, key=lambda symbol: symbol.address)
    nearest = image.symbols[max(0, index - 16) : index][::-1]
    for symbol in nearest:
        if symbol.is_function and address < symbol.address + symbol.size_bytes:
            return symbol
    reach_bytes = 0x100 if address in _ROM else 0x400
    if nearest and not nearest[0].size_bytes and address - nearest[0].address < reach_bytes:
        return nearest[0]
    return None


def source_names(names: Sequence[str]) -> list[str]:
    """`_ZN3DHT4readEb` gives `DHT::read`."""
    plain = [re.sub(r"[^!-~]", "?", _CLONE.sub("", name)) or "?" for name in names]
    lines = _binutils(["c++filt", "--no-params"], "".join(f"{name}\n" for name in plain))
    return lines if len(lines) == len(plain) else plain


def function_names(image: Image, addresses: Sequence[int]) -> list[str]:
    symbols = [symbol_at(image, address) for address in addresses]
    return source_names(
        [symbol.name if symbol else hex(address) for symbol, address in zip(symbols, addresses, strict=True)]
    )


def places(image: Image, addresses: Sequence[int]) -> list[Place]:
    """In the order of the addresses. Code that was inlined gives several places, the innermost first."""
    with tempfile.NamedTemporaryFile(suffix=".elf") as file:
        file.write(image.content)
        file.flush()
        lines = _binutils(["addr2line", "-aif", "-e", file.name], "".join(f"{one:x}\n" for one in addresses))
    answers = re.split(r"(?m)^0x[0-9a-f]+$", "\n".join(lines))[1:]
    if len(answers) != len(addresses):
        answers = [""] * len(addresses)
    found = []
    for answer, function in zip(answers, function_names(image, addresses), strict=True):
        rows = answer.strip().splitlines()
        frames = [
            (name, where)
            for name, row in zip(rows[::2], rows[1::2], strict=False)
            if (where := _FILE_AND_LINE.match(row))
        ]
        inlined = source_names([name for name, _ in frames[:-1]]) if frames[1:] else []
        found += [
            Place(name, where[1], int(where[2]))
            for name, (_, where) in zip([*inlined, function], frames, strict=False)
        ] or [Place(function)]
    return found


def _binutils(argv: Sequence[str], lines: str) -> list[str]:
    """A tool that a damaged file defeats gives fewer lines than it was asked for."""
    done = run([program(argv[0], "binutils"), *argv[1:]], _LIMIT_S, stdin=lines.encode())
    return done.output.splitlines()
