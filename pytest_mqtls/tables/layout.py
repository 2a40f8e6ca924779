"""Finds, from the top of a file as people save it, the table's separator, headings and first row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.headings import Heading, si_unit

MAX_BYTES = 2_000_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 1000
_TOP_BYTES, _TOP_ROWS = 256_000, 1000

# These two are also given to polars, so they keep to the syntax that it shares with `re`.
MISSING = r"(?i)^(|-+|\?|n/?a|[+-]?nan|null|none|[+-]?inf(inity)?|-?o\.?l\.?|overload|#[a-z/0]+[!?]?)$"
REMARK = r"(?i)^(#(\s|$)|```|(grand )?(totals?|sum|average|mean):?$)"
GROUPING = " '\u00a0\u202f"
_NUMBER = re.compile(
    rf"([-+\u2212]?[.,]?\d(?:[.,]?\d|[{GROUPING}]\d{{3}})*\.?(?:[eE][-+]?\d+)?)\s*([^\W\d]+|%)?"
)
_CLOCK = re.compile(r"(\d.{5,11}[ T])?\d\d?:\d\d.{0,20}")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    line_end: str
    skipped_lines: int
    """Those above the first row of data."""
    headings: list[Heading]
    top: list[Row]
    """The first rows of data, each as wide as the headings."""
    title: str


def split_number(cell: str) -> tuple[str, str] | None:
    """The digits, and the unit typed beside them, if the cell holds a number."""
    match = _NUMBER.fullmatch(cell)
    if match and (match[2] in (None, "%") or si_unit(match[2])):
        return match[1], match[2] or ""
    return None


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def _is_value(cell: str) -> bool:
    return bool(split_number(cell)) or is_clock(cell)


def _is_name(cell: str) -> bool:
    return not (_is_value(cell) or re.match(MISSING, cell) or re.search(r"\s\d+[.,]\d+$", cell))


def find_layout(path: Path) -> Layout:
    text = _top(path)
    line_end = "\n" if "\n" in text else "\r"
    # Splitting at the wrong separator leaves fewer numbers. In a tie, the comma is a decimal one.
    splits = {separator: _rows(path, text, separator) for separator in ";\t,"}
    separator = max(splits, key=lambda one: sum(_is_value(c) for _, row in splits[one] for c in row))
    if separator == "," and _one_column_of_decimal_commas([row for _, row in splits[","]]):
        separator = ";"
    lines, rows = [line for line, _ in splits[separator]], [row for _, row in splits[separator]]
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise BadInput(f"{path} has over {MAX_COLUMNS} columns, which is the limit")
    first, names, units = _find_headings(path, rows)
    body = [row for row in rows[first:] if not re.match(REMARK, row[0])]
    names = names or _labels(body)
    top = [_cells(row, range(len(names))) for row in body]
    units = _cells(units, range(len(names)))
    headings = [Heading.parse(i + 1, name, units[i].strip("()[]-")) for i, name in enumerate(names)]
    headings = [one if one.unit else replace(one, unit=_unit_beside(top, one)) for one in headings]
    return Layout(separator, line_end, lines[first], headings, top, text.partition(line_end)[0])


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
    """Those that are not empty, each with the number of lines above it."""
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
    valued = [row for row in rows if any(map(_is_value, row))]
    if not valued:
        raise BadInput(
            f"{path} has no rows of numbers. A table has a row per line, with commas, semicolons or tabs "
            "between its columns"
        )
    later = valued[len(valued) // 2 :]  # A preamble may hold numbers too.
    counts = Counter(i for row in later for i, cell in enumerate(row) if _is_value(cell))
    places = sorted(i for i, count in counts.items() if 2 * count >= max(counts.values()))

    def is_data(row: Row) -> bool:
        cells = _cells(row, places)
        return any(map(_is_value, cells)) and not any(map(_is_name, cells)) and not re.match(REMARK, row[0])

    def is_headings(row: Row) -> bool:
        cells = _cells(row, places)
        return 2 * sum(map(_is_name, cells)) >= len(cells) and not any(map(_is_value, cells))

    def is_units(row: Row) -> bool:
        cells = [cell for cell in _cells(row, places) if not re.match(MISSING, cell)]
        return bool(cells) and all(si_unit(cell) or re.fullmatch(r"[(\[].*[)\]]|%", cell) for cell in cells)

    first = next((i for i, row in enumerate(rows) if is_data(row)), len(rows))
    for i in reversed(range(first)):
        if i and is_units(rows[i]) and is_headings(rows[i - 1]) and len(rows[i - 1]) >= len(rows[i]):
            return i + 1, rows[i - 1], rows[i]
        if is_headings(rows[i]) and len(rows[i]) > places[-1] - 1 and i + 1 < len(rows):
            return i + 1, [rows[i][0].removeprefix("# "), *rows[i][1:]], []
    width = Counter(map(len, later)).most_common(1)[0][0]
    return min(first, next(i for i, row in enumerate(rows) if len(row) == width and row in valued)), [], []


def _labels(body: list[Row]) -> Row:
    """Names for a table with no headings. Some loggers put one before each value: Watts,6.68,Volts,249.6."""
    places = range(max(map(len, body), default=1))
    columns = zip(*(_cells(row, places) for row in body), strict=True)
    labels = [cells[0] if len(set(cells)) == 1 and _is_name(cells[0]) else "" for cells in columns]
    return ["", *labels[:-1]]


def _unit_beside(top: list[Row], heading: Heading) -> str:
    numbers = (split_number(row[heading.number - 1]) for row in top)
    return next((number[1] for number in numbers if number), "")
