"""Tables whose columns are separated by spaces."""

import re
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.cells import DATE, REMARK, Row, count_values, is_value
from pytest_mqtls.tables.headings import UNIT

WORD = r"\S+"
CELL = (
    rf'"[^"]*"|(?:(?:{DATE}) )?\d\d?:\d\d\S*(?: [AP]M\b)?|[-+.\d]\S* (?:{UNIT})(?:\s|$)'
    r"|\S+ [(\[][^()\[\]]*[)\]]|\S+"
)
"""A space does not end a cell inside quotes, between a date and its time, or before a unit."""
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}( \d{3})+([.,]\d+)?")


def split(line: str, pattern: str = CELL) -> Row:
    return [cell.strip().strip('"') for cell in re.findall(pattern, line)]


def rows_of(path: Path, lines: list[str], at_least: int) -> list[tuple[int, Row]] | None:
    """The rows, each with the number of lines above it, or None if spaces do not separate the columns.

    Another separator gave `at_least` values, and spaces must do as well.
    """
    rows = [(above, row) for above, line in enumerate(lines) if (row := split(line))]
    valued = [(above, row) for above, row in rows if any(map(is_value, row)) and not re.match(REMARK, row[0])]
    later = valued[len(valued) // 2 :]
    if (
        2 * sum(_is_spaced(lines[above], row) for above, row in later) <= len(later)
        or count_values(rows) < at_least
    ):
        return None
    width = len(later[-1][1])
    first = next(above for above, row in valued if len(row) == width)
    top = next((above for above, _ in reversed(rows) if above < first), None)
    names = [] if top is None else _names(lines[top], width)
    if all(_GROUPED.fullmatch(lines[above].strip()) for above, _ in valued) and len(names) != width:
        if top is None:
            raise BadInput(
                f"{path}, line {first + 1}: {lines[first].strip()!r} may be one number or several. "
                "Put a heading above each column"
            )
        return None
    return [(above, names if above == top else row) for above, row in rows]


def pattern_for(lines: list[str]) -> str:
    """The simplest that finds the cells of these lines, for speed: none, if one space follows each cell."""
    data = [line for line in lines if line.strip() and not re.match(REMARK, line)]
    if all(line.split(" ") == split(line) for line in data):
        return ""
    return WORD if all(line.split() == split(line) for line in data) else CELL


def _is_spaced(line: str, row: Row) -> bool:
    with_commas = [cell for cell in row if "," in cell]
    if len(row) < 2 or ";" in line or ("\t" in line and len(line.strip().split("\t")) >= len(row)):
        return False
    if "\t" in line and not all(map(is_value, row)):
        return False
    decimal = all(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?( ?[^\W\d]+)?", cell) for cell in with_commas)
    return not with_commas or (decimal and is_value(row[0]))


def _names(line: str, width: int) -> Row:
    """Where a heading has several words, wider spaces set the headings apart."""
    line = line.strip().removeprefix("#").strip()
    ways = (split(line), re.split(r"\s{2,}|\t", line), re.split(r"(?<=[)\]])\s+", line))
    return next((names for names in ways if len(names) == width), [line])
