"""What one cell's text is: a number, a time, a date, a name, or a mark for no value."""

import re
import unicodedata
from typing import TypeAlias

from pytest_mqtls.tables.headings import is_unit

Row: TypeAlias = list[str]

# These patterns are also given to polars, so they keep to the syntax that it shares with `re`.
MISSING = r"(?i)^(|-+|\?|n/?a|[+-]?nan|null|none|#[a-z/0]+[!?]?)$"
OVER_RANGE = r"(?i)^[+-]?(inf(inity)?|∞|o\.?l\.?|ovf|ovld|over ?(load|range|flow)?)-?( ?[mukµμn]?[avw])?$"
REMARK = r"(?i)^(#(\s|$)|```|\|[-:| ]+$|[-=]{4,}$|(grand )?(totals?|sum|average|mean):?$)"
GROUPING = " '\u00a0\u202f"
UNIT_BESIDE = r"\d\.?\s*([^\d\s.,][^\d.,]*)$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|20\d\d-\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}"
)

_NUMBER = re.compile(
    rf"([-+\u2212]?(?:[.,]\d+|\d(?:[.,]?\d|[{GROUPING}]\d{{3}})*\.?)"
    r"(?:[eE][-+]?\d+)?)\s*([^\d\s.,][^\d.,]*)?"
)
_CLOCK = re.compile(rf"((\d.{{5,11}}|{DATE}),?[ T]|\w{{3}} {_MONTH} +\d\d? )?\d\d?:\d\d.{{0,20}}")
_DATE = re.compile(DATE)
_NO_VALUE = re.compile(f"(?i){MISSING[4:]}|{OVER_RANGE[4:]}")


def split_number(cell: str) -> tuple[str, str] | None:
    """The digits, and the unit typed beside them, if the cell holds a number."""
    match = _NUMBER.fullmatch(cell)
    if match and (match[2] is None or is_unit(match[2])) and not is_date(cell):
        return match[1], match[2] or ""
    return None


def is_clock(cell: str) -> bool:
    """A time of day, with or without a date."""
    return bool(_CLOCK.fullmatch(cell))


def is_date(cell: str) -> bool:
    """A date with no time."""
    return bool(_DATE.fullmatch(cell))


def is_value(cell: str) -> bool:
    return bool(split_number(cell)) or is_clock(cell) or is_date(cell) or cell.lower() in ("true", "false")


def without_colours(text: str) -> str:
    """Text that was copied from a terminal may hold its colour codes."""
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def spelling(name: str) -> str:
    """What two spellings of one series' name have in common."""
    return unicodedata.normalize("NFKC", without_colours(name)).casefold().rstrip(".")


def count_values(rows: list[tuple[int, Row]]) -> int:
    return sum(is_value(cell) for _, row in rows for cell in row)


def has_no_value(cell: str) -> bool:
    return bool(_NO_VALUE.match(cell))


def is_name(cell: str) -> bool:
    return not (is_value(cell) or has_no_value(cell) or re.search(r"\s\d+[.,]\d+$", cell))
