"""Units that are not in a column's heading: beside its numbers, in another column, or above the table."""

import re
from dataclasses import replace
from itertools import takewhile

from pytest_mqtls.tables.cells import Row, has_no_value, is_value, split_number
from pytest_mqtls.tables.headings import UNIT, Heading, converted, is_unit, lost_prefix, si_unit
from pytest_mqtls.tables.meanings import is_counter, is_setting, named_unit

_UNIT_COLUMN = re.compile(r"(.*?)(?:units?(?:ofmeasure(?:ment)?)?|uom)(?:of)?(.*)")
_GENERAL = re.compile(r"value|reading|score|result|measurement|mean|median|average|avg|min|max|data")


def with_units(headings: list[Heading], top: list[Row], preamble: str) -> list[Heading]:
    cells = {one.number: [row[one.number - 1] for row in top] for one in headings}
    cells = {number: [cell for cell in column if not has_no_value(cell)] for number, column in cells.items()}
    found = {one.number: _beside(one, cells[one.number]) for one in headings}
    numeric = [one for one in found.values() if any(map(split_number, cells[one.number][:20]))]
    sources = [one for one in headings if one not in numeric and _holds_units(one, cells[one.number])]
    for source in sources:
        written = cells[source.number][0]
        for one in _served(source, written, [found[one.number] for one in numeric], len(sources) == 1):
            found[one.number] = _by_row(one, written, source.number)
    for one in numeric:
        if not found[one.number].unit:
            found[one.number] = replace(one, unit=_above(one, preamble))
    return list(found.values())


def _by_row(heading: Heading, first: str, column: int) -> Heading:
    return replace(heading, unit=heading.unit or first, units_from=column, unit_is_default=bool(heading.unit))


def _beside(heading: Heading, cells: Row) -> Heading:
    numbers = [number for number in map(split_number, cells) if number]
    if heading.unit.upper() == "ADC" and all(digits.isdigit() for digits, _ in numbers):
        return replace(heading, unit="ADC counts")  # Whole numbers are a converter's, not amperes DC.
    first = next((unit for _, unit in numbers if unit), "")
    return _by_row(heading, first, heading.number) if first else heading


def _holds_units(heading: Heading, cells: Row) -> bool:
    if not cells or any(map(is_value, cells)):
        return False
    if _UNIT_COLUMN.fullmatch(heading.stem) and re.search(
        r"(?i:(?<![a-z])u(nit|om))|Unit|unit$", heading.text
    ):
        return True
    # With any other heading, a column of As is more likely a grade or a variant.
    return (
        all(map(is_unit, set(cells)))
        and (not heading.text or max(map(len, cells)) > 1)
        and not (heading.text == "" and heading.number == 1)
    )


def _served(source: Heading, written: str, numeric: list[Heading], alone: bool) -> list[Heading]:
    """The columns whose units `source` holds: `time_unit` serves `real_time`, and `unit` its neighbours."""
    free = [one for one in numeric if not one.units_from and not is_counter(one)]
    if si_unit(written):  # A size may be in kB, but not in ms.
        free = [one for one in free if not is_setting(one)] or free
    kind = converted(written)[0]
    match = _UNIT_COLUMN.fullmatch(source.stem)
    if (subject := match[1] + match[2] if match else "") and (
        named := [h for h in free if subject in h.stem]
    ):
        return named
    general = [one for one in free if not one.unit and _GENERAL.fullmatch(one.stem)]
    if general and alone:
        return general
    fitting = {one.number: one for one in free if (one.si[0] or named_unit(one) or kind) == kind}
    for step in (-1, 1):
        places = takewhile(
            fitting.__contains__, range(source.number + step, source.number + 1000 * step, step)
        )
        if beside := [fitting[place] for place in places]:
            # Beyond the next column, a time stamp is not in the unit of the readings.
            return [beside[0], *(one for one in beside[1:] if not one.unit and not one.names_time)]
    return (
        [one for one in fitting.values() if not one.unit and not one.names_time] if is_unit(written) else []
    )


def _above(heading: Heading, preamble: str) -> str:
    """The unit that a line above the table gives, as in `Current in mA` or `Unit: mA`."""
    if heading.text and (
        own := re.search(rf"(?i)\b{re.escape(heading.text)}(?: in | ?[(\[])({UNIT})", preamble)
    ):
        return own[1]
    for written in re.findall(rf"(?i)\bunits?[ \t\"]*[:=,;\t][ \t\",;]*({UNIT})", preamble):
        kind = named_unit(heading)
        if (
            lost_prefix(written)
            or kind == converted(written)[0]
            or (not kind and _GENERAL.fullmatch(heading.stem))
        ):
            return str(written)
    return ""
