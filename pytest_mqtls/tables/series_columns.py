"""Which columns tell several series in one table apart, and the rows of each series."""

import re
from itertools import pairwise

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.cells import spelling, without_colours
from pytest_mqtls.tables.headings import Heading, listed
from pytest_mqtls.tables.meanings import is_commit, is_setting
from pytest_mqtls.tables.table import ALL, Numbers, Rows, Table

MAX_SERIES = 1000
NONE = "none"
"""As --series-column, says that the table is one series."""

_SOURCE = re.compile(
    r"(ch|chan|channel|device|board|dut|node|sensor|meter|rail|rig|session)(id|name|no|number)?"
)
_SUBJECT = re.compile(
    r"name|series|(metric|benchmark|bench|test|testcase|case|scenario|workload|measurement|quantity|parameter"
    r"|config|configuration|variant|suite|cipher|function|operation|command|endpoint|target|platform)(id|name)?"
)
_ANNOTATION = re.compile(
    r".*(note|comment|remark|message|subject|description|status|result|outcome|verdict|error|fault|flag"
    r"|phase|state|event|mark|marker|range|version|release|author|user|operator|weekday)s?|day|month"
)
"""These say what happened in a row. To split by them would hide a change in how often it happens."""
_MOST_SETTINGS = 20
"""A setting with more values is one sweep, and a result for each value would bury the answer."""
_DIFFERENT = 10
"""The ratio of the variance between groups to that within them, above which they are different series."""


def names_series(table: Table, heading: Heading) -> bool:
    """It names or numbers the channel or the device that each row came from."""
    if heading.unit or not _SOURCE.fullmatch(heading.stem):
        return False
    top = table.top(heading)
    # A column of numbers that is called just `sensor` holds the sensor's readings.
    numbered = all(map(str.isdigit, top)) and 2 * len(set(top)) <= len(top)
    return table.holds_text(heading) or (numbered and heading.stem not in ("sensor", "meter"))


def only_name(table: Table) -> str:
    """The name that a table of one series repeats in every row, as under `metric`, if it does."""
    for heading in table.headings:
        if (
            _SUBJECT.fullmatch(heading.stem)
            and table.holds_text(heading)
            and len(set(table.top(heading))) == 1
        ):
            return table.top(heading)[0]
    return ""


def of_log(table: Table, chosen: str | None) -> list[Heading]:
    """In a meter's log, a column with an unknown name marks series if its texts take turns row by row."""
    if chosen is not None:
        return _chosen(table, chosen)
    others = [one for one in _other_text(table) if one.stem != "mode" and _takes_turns(table.top(one))]
    return _named(table) or others


def of_samples(
    table: Table, chosen: str | None, measured: Heading, values: Numbers, order: Rows | None = None
) -> list[Heading]:
    """A setting, or text with an unknown name, marks series if the `measured` column's values differ by it.

    `order` puts a history's rows in time. There, texts that follow each other are stages of one series.
    """
    if chosen is not None:
        return _chosen(table, chosen)
    found = _named(table)
    for heading in [*_other_text(table), *_settings(table, measured)]:
        texts, codes = table.labels(heading)
        if "" in texts or not 1 < len(texts) <= len(codes) / 2:
            continue
        if order is not None and np.count_nonzero(np.diff(codes[order])) < 2 * len(texts) - 1:
            continue
        if any(_differ(values[rows], codes[rows]) for rows in split(table, found).values()):
            found.append(heading)
    return found


def split(table: Table, headings: list[Heading]) -> dict[str, Rows]:
    """The rows of each series, by its name. With no columns, the one series has the name ""."""
    if not headings:
        return {"": ALL}
    columns = [_filled(table, heading) for heading in headings]
    combined = np.zeros(len(columns[0][1]), dtype=np.int64)
    for texts, codes in columns:
        combined = np.unique(combined * len(texts) + codes, return_inverse=True)[1]
    if combined.max() >= MAX_SERIES:
        raise BadInput(
            f"column {listed(headings)} of {table.path} names over {MAX_SERIES:,} series, which is the "
            f"limit. If the rows are one series, pass --series-column {NONE}"
        )
    groups = np.split(np.argsort(combined, kind="stable"), np.cumsum(np.bincount(combined))[:-1])
    found: dict[str, Rows] = {}
    for rows in sorted(groups, key=lambda rows: int(rows[0])):
        parts = [without_colours(texts[codes[rows[0]]]) or "(no name)" for texts, codes in columns]
        found[", ".join(map(_with_heading, headings, parts))] = rows
    return found


def _with_heading(heading: Heading, text: str) -> str:
    return f"{heading.text or heading} {text}" if text.isdigit() else text


def _filled(table: Table, heading: Heading) -> tuple[list[str], np.ndarray]:
    """Letter case does not count, and an empty cell continues the series above it, as merged cells do."""
    texts, codes = table.labels(heading)
    if is_setting(heading):  # A data frame writes 40 as 40.0.
        texts = [re.sub(r"(?<=\d)[.,]00?$", "", text) for text in texts]
    first: dict[str, int] = {}
    codes = np.array([first.setdefault(spelling(text), code) for code, text in enumerate(texts)])[codes]
    if "" in texts:
        codes = codes[np.maximum.accumulate(np.where(codes != texts.index(""), np.arange(len(codes)), 0))]
    return texts, codes


def _chosen(table: Table, chosen: str) -> list[Heading]:
    return [] if chosen.lower() == NONE and not table.named(chosen) else [table.find(chosen)]


def _named(table: Table) -> list[Heading]:
    found = []
    for heading in table.headings:
        if not (
            names_series(table, heading) or (_SUBJECT.fullmatch(heading.stem) and table.holds_text(heading))
        ):
            continue
        texts, codes = table.labels(heading)
        if len({spelling(text) for text in texts} - {""}) > 1 and not _numbers_rows(texts, len(codes)):
            found.append(heading)
    return found


def _numbers_rows(texts: list[str], rows: int) -> bool:
    """Names such as test1, test2, test3, or nightly-2024-01-31, one to a row."""
    if len(texts) < rows or len({re.sub(r"\d+", "", text) for text in texts}) > 1:
        return False
    numbers = [int("".join(re.findall(r"\d", text))[:18] or 0) for text in texts]
    return 2 * sum(abs(later - earlier) == 1 for earlier, later in pairwise(numbers)) >= rows - 1


def _other_text(table: Table) -> list[Heading]:
    units = {one.units_from for one in table.headings}
    return [
        one
        for one in table.headings
        if table.holds_text(one)
        and one.number not in units
        and not (is_commit(one) or names_series(table, one) or _SUBJECT.fullmatch(one.stem))
        and not _ANNOTATION.fullmatch(one.stem)
    ]


def _settings(table: Table, measured: Heading) -> list[Heading]:
    """Another seed or count of iterations only repeats the same measurement."""
    return [
        one
        for one in table.headings
        if is_setting(one)
        and one != measured
        and table.holds_numbers(one)
        and one.stem not in ("seed", "iterations")
        and len(table.labels(one)[0]) <= _MOST_SETTINGS
    ]


def _takes_turns(cells: list[str]) -> bool:
    turn = len(set(cells))
    if any(re.search(r"(?i)sleep|idle|wake|active", cell) for cell in set(cells)):
        return False  # These are one device's phases.
    return (
        1 < turn <= len(cells) / 2
        and 2 * sum(map(str.__eq__, cells, cells[turn:])) > len(cells) - turn > 0
        and (2 * sum(map(str.__ne__, cells, cells[1:])) > len(cells))
    )


def _differ(values: Numbers, codes: np.ndarray) -> bool:
    known = ~np.isnan(values)
    values, groups = values[known], np.unique(codes[known], return_inverse=True)[1]
    counts = np.bincount(groups)
    if not 1 < len(counts) < len(values):
        return False
    values = np.log(values) if values.min() > 0 else values
    means = np.bincount(groups, values) / counts
    between = counts @ (means - values.mean()) ** 2 / (len(counts) - 1)
    within = np.sum((values - means[groups]) ** 2) / (len(values) - len(counts))
    return bool(np.ptp(values) > 0 and between > _DIFFERENT * within)
