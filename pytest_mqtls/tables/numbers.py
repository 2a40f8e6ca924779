"""How a column's text becomes numbers, as polars expressions. Null stands for what cannot be read."""

import re

import polars as pl

from pytest_mqtls.tables.cells import GROUPING, split_number
from pytest_mqtls.tables.headings import Heading
from pytest_mqtls.tables.layout import Layout

_OTHER = {".": ",", ",": "."}
FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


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
    if heading.units_from == heading.number:
        rest = rest.str.replace(r"(\d\.?)\s*[^\d\s.,][^\d.,]*$", "${1}")
    elif heading.unit and not heading.units_from:
        rest = rest.str.replace(rf"(?i)\s*{pl.escape_regex(heading.unit)}$", "")
    between = f"[{GROUPING}{_OTHER[mark] if grouping else ''}]"
    ungrouped = pl.when(rest.str.contains(_grouped(mark))).then(rest.str.replace_all(between, ""))
    return pl.coalesce(cast(text), cast(ungrouped.otherwise(rest)))


def flag(text: pl.Expr, layout: Layout, heading: Heading) -> pl.Expr:
    word = text.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Float64)
    value = pl.coalesce(word, number(text, layout, heading))
    return pl.when(value.is_in([0.0, 1.0])).then(value)
