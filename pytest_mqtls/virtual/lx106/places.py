"""From addresses to the functions, files and lines of the source, and from names back to functions.

The host's binutils do the work. They come with gcc, and read any ELF file's names and lines.
"""

import posixpath
import re
import tempfile
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_mqtls.profiles import Place
from pytest_mqtls.system.processes import program, run
from pytest_mqtls.virtual.lx106.image import Image, Symbol

_LIMIT_S = 60
_ROM = range(0x40000000, 0x40010000)
_CLONE = re.compile(r"[.$](constprop|isra|part|lto_priv|cold)\b.*")
# Before a Windows path, addr2line puts the compiler's folder a second time.
_FILE_AND_LINE = re.compile(r"(?:.*/(?=[A-Za-z]:[/\\]))?(.+):([1-9]\d*)")
_SKETCH_SYMBOLS = ("setup", "loop", "_Z5setupv", "_Z4loopv")
_SOURCE_FOLDERS = ("src", "ports")
"""A sketch in one of these, or just below it, belongs to the project that holds it."""
_FOREIGN_FOLDER = re.compile(r"\..*|libraries|packages")
_PLAIN_FUNCTION = re.compile(r"_ZL?\d")
_CORES_PLAIN_FUNCTION = re.compile(
    r"random(Seed)?|map|tone|noTone|config(Tz)?Time|getLocalTime|setTZ|crc32"
    r"|(esp|schedule|run_scheduled)_.*|.*<.*"
)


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
    """Of a backtrace, the innermost first. Code that was inlined gives several places."""
    return stacks(image, [addresses])[0]


def stacks(image: Image, backtraces: Sequence[Sequence[int]]) -> list[list[Place]]:
    """As `places`, for any number of backtraces in the time of one."""
    entries = [image.addresses[name] for name in _SKETCH_SYMBOLS if name in image.addresses]
    addresses = sorted({address for backtrace in backtraces for address in backtrace}.union(entries))
    lines = dict(zip(addresses, _lines(image, addresses), strict=True))
    project = next((_project_of(lines[entry][-1].path) for entry in entries if lines[entry]), None)
    mangled = sorted({line.function for found in lines.values() for line in found[:-1]})
    inlined = dict(zip(mangled, source_names(mangled), strict=True))

    known = {}
    for address, function in zip(addresses, function_names(image, addresses), strict=True):
        names = [*(inlined[line.function] for line in lines[address][:-1]), function]
        known[address] = [
            _place(name, line, project) for name, line in zip(names, lines[address], strict=False)
        ] or [Place(function)]
    return [_joined(image, backtrace, known) for backtrace in backtraces]


class _Line(NamedTuple):
    function: str
    path: PurePosixPath
    number: int


def _lines(image: Image, addresses: Sequence[int]) -> list[list[_Line]]:
    with tempfile.NamedTemporaryFile(suffix=".elf") as file:
        file.write(image.content)
        file.flush()
        said = _binutils(["addr2line", "-aif", "-e", file.name], "".join(f"{one:x}\n" for one in addresses))
    answers = re.split(r"(?m)^0x[0-9a-f]+$", "\n".join(said))[1:]
    if len(answers) != len(addresses):
        answers = [""] * len(addresses)
    return [
        [
            _Line(name, PurePosixPath(posixpath.normpath(where[1].replace("\\", "/"))), int(where[2]))
            for name, row in zip(rows[::2], rows[1::2], strict=False)
            if (where := _FILE_AND_LINE.match(row))
        ]
        for rows in (answer.strip().splitlines() for answer in answers)
    ]


def _project_of(sketch: PurePosixPath) -> PurePosixPath:
    return next((one.parent for one in sketch.parents[:2] if one.name in _SOURCE_FOLDERS), sketch.parent)


def _place(function: str, line: _Line, project: PurePosixPath | None) -> Place:
    if project and line.path.is_relative_to(project):
        relative = line.path.relative_to(project)
        if not any(_FOREIGN_FOLDER.fullmatch(folder) for folder in relative.parts[:-1]):
            return Place(function, str(relative), line.number, is_users=True)
    return Place(function, line.path.name, line.number)


def _joined(image: Image, backtrace: Sequence[int], known: Mapping[int, Sequence[Place]]) -> list[Place]:
    """Without -g, the user's are `setup`, `loop` and the plain C++ functions that follow them in a row.

    The core's own functions are nearly all C, and those of libraries are methods.
    """
    outermost_first: list[Place] = []
    for address in reversed(backtrace):
        for place in reversed(known[address]):
            symbol = None if place.file else symbol_at(image, address)
            follows_user = bool(outermost_first) and outermost_first[-1].is_users
            if symbol and (symbol.name in _SKETCH_SYMBOLS or (follows_user and _is_plain(symbol, place))):
                place = replace(place, is_users=True)
            outermost_first.append(place)
    return outermost_first[::-1]


def _is_plain(symbol: Symbol, place: Place) -> bool:
    return bool(_PLAIN_FUNCTION.match(symbol.name)) and not _CORES_PLAIN_FUNCTION.fullmatch(place.function)


def _binutils(argv: Sequence[str], lines: str) -> list[str]:
    """A tool that a damaged file defeats gives fewer lines than it was asked for."""
    done = run([program(argv[0], "binutils"), *argv[1:]], _LIMIT_S, stdin=lines.encode())
    return done.output.splitlines()
