"""Finds, from the top of a file as people save it, the table's separator, headings and first row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables import serial, spaces
from pytest_mqtls.tables.cells import (
    MISSING,
    REMARK,
    Row,
    count_values,
    is_name,
    is_value,
    split_number,
    without_colours,
)
from pytest_mqtls.tables.headings import Heading, is_unit, lost_prefix, without_letters
from pytest_mqtls.tables.row_units import with_units

MAX_BYTES = 2_000_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 1000
_TOP_BYTES, _TOP_ROWS = 256_000, 1000


@dataclass(frozen=True)
class Layout:
    separator: str
    line_end: str
    skipped_lines: int
    """How many lines stand above the first row of data."""
    headings: list[Heading]
    top: list[Row]
    """The first rows of data, each as wide as the headings."""
    title: str
    cell_pattern: str = ""
    """Finds the cells of a line, where no single character separates them."""
    rewritten: bytes | None = None
    """The table to read in place of the file, which came from a serial monitor."""
    added_lines: int = 0
    """How many more lines than the file that table has above its data."""


def find_layout(path: Path) -> Layout:
    text = _top(path)
    lines = _lines(without_colours(text))[:_TOP_ROWS]
    if serial.holds_labelled_readings(lines):
        return _of_capture(path, serial.labelled_as_table, added_lines=1)
    if serial.has_arrows(lines):
        return _of_capture(path, serial.stamped_as_table, added_lines=0)
    return _of_table(path, text)


def _lines(text: str) -> list[str]:
    return [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]


def _of_capture(path: Path, rewrite: Callable[[list[str]], list[str]], added_lines: int) -> Layout:
    if path.stat().st_size > serial.MAX_BYTES:
        raise BadInput(
            f"{path} is over {serial.MAX_BYTES / 1e6:g} MB, which is the limit for text from a serial "
            "monitor. Split it, or have the sketch print CSV"
        )
    table = rewrite(_lines(without_colours(path.read_bytes().decode("utf-8-sig", errors="replace"))))
    layout = _of_table(path, "\n".join(table[:_TOP_ROWS]) + "\n", "\t" if added_lines else "")
    return replace(layout, rewritten="\n".join(table).encode(), added_lines=added_lines)


def _of_table(path: Path, text: str, known_separator: str = "") -> Layout:
    line_end, text_lines = "\n" if "\n" in text else "\r", _lines(text)[:_TOP_ROWS]
    separator, numbered = _separated(path, text, known_separator or ";\t,")
    spaced = None if known_separator else spaces.rows_of(path, text_lines, at_least=count_values(numbered))
    if spaced:
        separator, numbered = " ", spaced
    lines, rows = [line for line, _ in numbered], [row for _, row in numbered]
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise BadInput(f"{path} has over {MAX_COLUMNS} columns, which is the limit")
    first, names, units = (1, rows[0], []) if known_separator and rows[1:] else _find_headings(path, rows)
    if damaged := next(filter(lost_prefix, [*names, *units]), None):
        raise not_utf8(path, damaged)
    body = [row for row in rows[first:] if not re.match(REMARK, row[0])]
    names = names or _labels(body)
    top = [_cells(row, range(len(names))) for row in body if row != names]
    units = _cells(units, range(len(names)))
    headings = [Heading.parse(i + 1, name, units[i].strip("()[]-")) for i, name in enumerate(names)]
    headings = with_units(without_letters(headings), top, "\n".join(text_lines[: lines[max(0, first - 1)]]))
    pattern = spaces.pattern_for(text_lines[lines[first] :]) if spaced else ""
    return Layout(separator, line_end, lines[first], headings, top, text_lines[0], pattern)


def not_utf8(path: Path, text: str) -> BadInput:
    return BadInput(
        f"the unit in {text!r} cannot be read, because {path} is not UTF-8 text, or once was not. "
        "Save it as CSV UTF-8, or write u for micro, as in uA"
    )


def _separated(path: Path, text: str, separators: str) -> tuple[str, list[tuple[int, Row]]]:
    # Splitting at the wrong separator leaves fewer numbers. In a tie, the comma is a decimal one.
    splits = {separator: _rows(path, text, separator) for separator in separators}
    separator = max(splits, key=lambda one: count_values(splits[one]))
    if separator == "," and _one_column_of_decimal_commas([row for _, row in splits[","]]):
        separator = ";"
    return separator, splits[separator]


def _top(path: Path) -> str:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise BadInput(f"{path} is not a file; save the table as CSV and name that file")
        if size > MAX_BYTES:
            raise BadInput(f"{path} is over {MAX_BYTES / 1e9:g} GB, which is the limit; split or thin it")
        with path.open("rb") as file:
            top = file.read(_TOP_BYTES)
            if b"\0" in top[:64]:
                raise BadInput(f"{path} is not UTF-8 text; save it as CSV UTF-8")
            line_end = b"\n" if b"\n" in top else b"\r"
            rest = iter(lambda: file.read(1 << 20), b"") if size > MAX_ROWS else ()
            if top.count(line_end) + sum(chunk.count(line_end) for chunk in rest) > MAX_ROWS:
                raise BadInput(f"{path} has over {MAX_ROWS:,} rows, which is the limit; split or thin it")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    whole_lines = top if size <= _TOP_BYTES else top[: top.rfind(line_end) + 1]
    return whole_lines.decode("utf-8-sig", errors="replace")


def _rows(path: Path, text: str, separator: str) -> list[tuple[int, Row]]:
    """The rows that are not empty, each with the number of lines above it."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, above = [], 0
    try:
        for row in islice(reader, _TOP_ROWS):
            if any(cells := [cell.strip() for cell in row]):
                rows.append((above, cells))
            above = reader.line_num
    except csv.Error as error:
        raise BadInput(f"{path}, line {above + 1}, is not part of a table: {error}") from None
    return rows


def _one_column_of_decimal_commas(rows: list[Row]) -> bool:
    pairs = [i for i, row in enumerate(rows) if len(row) > 1 and split_number(row[0])]
    return (
        bool(pairs and pairs[0])
        and len(rows[pairs[0] - 1]) == 1
        and all(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", ",".join(rows[i])) for i in pairs)
    )


def _cells(row: Row, places: range | list[int]) -> Row:
    return [row[i] if i < len(row) else "" for i in places]


def _find_headings(path: Path, rows: list[Row]) -> tuple[int, Row, Row]:
    """Which row begins the data; the headings, if any; the row of units, if any."""
    valued = [row for row in rows if any(map(is_value, row))]
    if not valued:
        raise BadInput(
            f"{path} has no rows of numbers. A table has a row per line, with commas, semicolons, tabs or "
            "spaces between its columns"
        )
    later = valued[len(valued) // 2 :]  # A preamble may hold numbers too.
    counts = Counter(i for row in later for i, cell in enumerate(row) if is_value(cell))
    places = sorted(i for i, count in counts.items() if 2 * count >= max(counts.values()))

    def is_data(row: Row) -> bool:
        cells = _cells(row, places)
        return any(map(is_value, cells)) and not any(map(is_name, cells)) and not re.match(REMARK, row[0])

    def is_headings(row: Row) -> bool:
        cells = _cells(row, places)
        return 2 * sum(map(is_name, cells)) >= len(cells) and not any(map(is_value, cells))

    def is_units(row: Row) -> bool:
        cells = [cell for cell in _cells(row, places) if not re.match(MISSING, cell)]
        return bool(cells) and all(is_unit(cell) or re.fullmatch(r"[(\[].*[)\]]|%", cell) for cell in cells)

    width = Counter(map(len, later)).most_common(1)[0][0]
    # Lines of another width above the headings are a preamble, even if they look like data.
    full = next(i for i, row in enumerate(rows) if len(row) == width)
    start = full if is_headings(rows[full]) else 0
    first = next((i for i in range(start, len(rows)) if is_data(rows[i])), len(rows))
    for i in reversed(range(first)):
        if i and is_units(rows[i]) and is_headings(rows[i - 1]) and len(rows[i - 1]) >= len(rows[i]):
            return i + 1, rows[i - 1], rows[i]
        if i and is_headings(rows[i - 1]) and _shares_a_name(rows[i], rows[i + 1 :]):
            continue  # It is the first row of data, with a number that cannot be read.
        if is_headings(rows[i]) and len(rows[i]) > places[-1] - 1 and i + 1 < len(rows):
            return i + 1, [rows[i][0].removeprefix("# "), *rows[i][1:]], []
    return min(first, next(i for i, row in enumerate(rows) if len(row) == width and row in valued)), [], []


def _shares_a_name(row: Row, below: list[Row]) -> bool:
    pairs = (pair for other in below if other != row for pair in zip(row, other, strict=False))
    return any(cell == other and is_name(cell) for cell, other in pairs)


def _labels(body: list[Row]) -> Row:
    """Names for a table with no headings. Some loggers put one before each value: Watts,6.68,Volts,249.6."""
    places = range(max(map(len, body), default=1))
    columns = zip(*(_cells(row, places) for row in body), strict=True)
    labels = [cells[0] if len(set(cells)) == 1 and is_name(cells[0]) else "" for cells in columns]
    return ["", *labels[:-1]]
