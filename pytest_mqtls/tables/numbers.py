"""How a column's text becomes numbers, as polars expressions. Null stands for what cannot be read."""

import re
from itertools import product

import polars as pl

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.headings import Heading
from pytest_mqtls.tables.layout import GROUPING, Layout, split_number

_OTHER = {".": ",", ",": "."}
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DATES = [
    *(
        mark.join(order)
        for mark in "-/."
        for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
    "%d %b %Y",
    "%d-%b-%Y",
]
_CLOCKS = ("%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M:%S%.f UTC", "%I:%M:%S%.f %p", "%H:%M")
CLOCK_ALONE = "%H:%M:%S%.f"


def _grouped(mark: str) -> str:
    """A number with this decimal mark, and the other mark between its thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}([{_OTHER[mark]}{GROUPING}]\d{{3}})+([{mark}]\d*)?$"


def _proven_marks(cells: list[str]) -> set[str]:
    """0,5 proves a decimal comma, and so does 1.234.567. 1,234 proves nothing."""
    marks = set()
    for digits, _ in filter(None, map(split_number, cells)):
        if found := re.findall("[.,]", digits):
            if not re.match(_grouped(_OTHER[found[-1]]), digits):
                marks.add(found[-1] if found.count(found[-1]) == 1 else "")
            elif len(found) > 1:
                marks.add(_OTHER[found[-1]])
    return marks - {""}


def _decimal_mark(layout: Layout, heading: Heading) -> tuple[str, bool]:
    """The column's decimal mark, and whether the other mark can be trusted to separate thousands."""
    cells = [row[heading.number - 1] for row in layout.top]
    if len(own := _proven_marks(cells)) == 1:
        return own.pop(), True
    anywhere = _proven_marks([cell for row in layout.top for cell in row])
    if "," in anywhere and not own:
        return ",", False
    semicolons = layout.separator == ";" and len(layout.headings) > 1
    if semicolons and not anywhere and not any("." in cell for cell in cells):
        return ",", False
    return ".", anywhere == {"."} and not semicolons


def number(text: pl.Expr, layout: Layout, heading: Heading) -> pl.Expr:
    mark, grouping = _decimal_mark(layout, heading)

    def cast(digits: pl.Expr) -> pl.Expr:
        if mark == ",":
            pointless = pl.when(~digits.str.contains(".", literal=True)).then(digits)
            digits = pointless.str.replace(",", ".", literal=True)
        return digits.cast(pl.Float64, strict=False)

    # Nearly every cell is a bare number, and only the rest pays for the patterns.
    rest = pl.when(cast(text).is_null()).then(text).str.replace("\u2212", "-", literal=True)
    if heading.unit:
        rest = rest.str.replace(rf"(?i)\s*{pl.escape_regex(heading.unit)}$", "")
    between = f"[{GROUPING}{_OTHER[mark] if grouping else ''}]"
    ungrouped = pl.when(rest.str.contains(_grouped(mark))).then(rest.str.replace_all(between, ""))
    return pl.coalesce(cast(text), cast(ungrouped.otherwise(rest)))


def flag(text: pl.Expr, layout: Layout, heading: Heading) -> pl.Expr:
    word = text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)
    value = pl.coalesce(word, number(text, layout, heading))
    return pl.when(value.is_in([0.0, 1.0])).then(value)


def clock_formats(cells: list[str], where: str) -> list[str]:
    """Those that read the most of these cells. There are two for 01/02/2024."""
    formats = [CLOCK_ALONE, *map("".join, product(_DATES, " T", _CLOCKS))]
    frame = pl.DataFrame({"text": cells[:3] + cells[-3:]})
    counts = frame.select(clock_s(pl.col("text"), form).count().alias(form) for form in formats).row(0)
    if not max(counts):
        raise BadInput(f"{where}: cannot read the time {cells[0]!r}; write it as 2024-01-31 13:05:09.250")
    return [form for form, count in zip(formats, counts, strict=True) if count == max(counts)]


def clock_s(text: pl.Expr, form: str) -> pl.Expr:
    text = text.str.replace(",", ".", literal=True)
    if form == CLOCK_ALONE:
        return text.str.to_time(form, strict=False, cache=False).cast(pl.Int64) / 1e9
    return text.str.to_datetime(form, time_unit="us", strict=False, cache=False).cast(pl.Int64) / 1e6
