"""Columns of dates and times of day, as seconds."""

import re
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.cells import is_clock, is_date
from pytest_mqtls.tables.headings import Heading
from pytest_mqtls.tables.table import Numbers, Table

_CLOCKS = ("%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M", "%I:%M %p")
_ZONED = ("%H:%M:%S%.f%#z", "%H:%M:%S%.f %#z", "%H:%M:%S%.f UTC")
_WITH_MONTH_NAMES = ("%d %B %Y", "%d-%B-%Y", "%B %d. %Y", "%B %d %Y")  # Commas have become points by then.
_GIT = ("%a %b %e %H:%M:%S %Y %z", "%a %b %e %H:%M:%S %Y")
_DAY_S = 86_400


def readings_s(table: Table, heading: Heading) -> list[Numbers]:
    """Each way to read the column: 01/02/2024 has two. Times with a date are in Unix time.

    Times of day take their date from a column of dates, if the table has just one.
    """
    cells = [cell for cell in table.top(heading) if is_clock(cell) or is_date(cell)]
    ways = _ways(table, heading, cells)
    if not is_time_of_day(cells[0]):
        return ways
    dates = [one for one in table.headings if table.holds_dates(one)]
    if len(dates) == 1:
        return [_filled(days_s) + ways[0] for days_s in readings_s(table, dates[0])]
    known = ~np.isnan(ways[0])
    ways[0][known] = np.unwrap(ways[0][known], period=_DAY_S)  # Past midnight.
    return ways[:1]


def is_time_of_day(cell: str) -> bool:
    return bool(re.match(r"\d\d?:", cell))


def ambiguous(table: Table, heading: Heading) -> BadInput:
    dated = next((one for one in table.headings if table.holds_dates(one)), heading)
    return BadInput(
        f"{table.path}, {dated}: in {table.top(dated)[0]!r} either the day or the month may come first, "
        "and the result depends on which. Write dates as 2024-01-31"
    )


def _filled(days_s: Numbers) -> Numbers:
    """People write a date once, and leave the cells below it empty."""
    if not np.isnan(days_s).any():
        return days_s
    return pl.Series(days_s, nan_to_null=True).forward_fill().to_numpy()


def _ways(table: Table, heading: Heading, cells: list[str]) -> list[Numbers]:
    ways: list[Numbers] = []
    errors = []
    for form in _formats(cells, f"{table.path}, {heading}"):
        if ways and form.startswith("%m."):
            continue  # With points between them, the day comes first unless it cannot.
        try:
            ways.append(table.read(heading, partial(_seconds, form=form), "a time like the others"))
        except BadInput as error:
            errors.append(error)
    if not ways:
        raise errors[0]
    return [_filled(way) for way in ways] if is_date(cells[0]) else ways


def _formats(cells: list[str], where: str) -> list[str]:
    """The formats that can read the most of these cells."""
    if is_time_of_day(cells[0]):
        formats = list(_CLOCKS)
    elif is_date(cells[0]):
        formats = _date_formats(cells[0])
    else:
        formats = [*map("".join, product(_date_formats(cells[0]), (" ", "T", ". "), _CLOCKS + _ZONED)), *_GIT]
    frame = pl.DataFrame({"text": cells[:3] + cells[-3:]})
    counts = frame.select(_seconds(pl.col("text"), form).count().alias(form) for form in formats).row(0)
    if not max(counts):
        raise BadInput(f"{where}: cannot read the time {cells[0]!r}; write it as 2024-01-31 13:05:09.250")
    best = [form for form, count in zip(formats, counts, strict=True) if count == max(counts)]
    # Formats that order the date alike read it alike.
    return list({form[:5]: form for form in reversed(best)}.values())[::-1]


def _date_formats(cell: str) -> list[str]:
    if re.fullmatch(r"\d{4}-\d\d", cell):
        return ["%Y-%m"]
    if match := re.match(r"\d{4}([-/.])", cell):
        return [match[1].join(("%Y", "%m", "%d"))]
    if match := re.match(r"\d\d?([-/.])\d\d?\1(\d+)", cell):
        year = "%Y" if len(match[2]) == 4 else "%y"
        return [match[1].join((*order, year)) for order in (("%d", "%m"), ("%m", "%d"))]
    return [
        form if re.search(r"\d{4}", cell[:18]) else form.replace("%Y", "%y") for form in _WITH_MONTH_NAMES
    ]


def _seconds(text: pl.Expr, form: str) -> pl.Expr:
    text = text.str.replace_all(",", ".", literal=True)
    if form in _CLOCKS:
        return text.str.to_time(form, strict=False, cache=False).cast(pl.Int64) / 1e9
    return text.str.to_datetime(form, time_unit="us", strict=False, cache=False).cast(pl.Int64) / 1e6
