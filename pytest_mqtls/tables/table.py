"""Users' own tables: the one place that reads them."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables import numbers
from pytest_mqtls.tables.headings import Heading, plain, si_unit
from pytest_mqtls.tables.layout import MISSING, REMARK, find_layout, is_clock, split_number

Numbers: TypeAlias = NDArray[np.float64]
_OVER_RANGE = 9e37
_A_NUMBER = (
    "a number, or is an ambiguous one. Use the column's unit, one decimal mark and no thousands "
    "separator, and leave a missing value empty"
)
_A_TIME = "a time like the others"
_COUNTER = re.compile(
    r"(?i)(.*[\s_-])?(id|index|idx|n|no|nr|seq|run|row|trial|sample|cycle|build|night|day)|#"
)


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    """The SI unit, to which the values have been converted; or one that is not known, as written; or none."""
    values: Numbers
    """In the file's order, without the missing ones."""
    rows: NDArray[np.intp]
    """For each value, which row of data it is, from 0. Missing values leave holes here."""
    missing: int


def read_column(path: Path, column: str | int | None = None) -> Column:
    """A column by name, or by number from 1. With neither, the only one that can be a measurement."""
    table = Table(path)
    heading = table.only_measurement() if column is None else table.find(column)
    values = table.readings(heading)
    rows = np.flatnonzero(~np.isnan(values))
    return Column(heading.text or str(heading), heading.si[0], values[rows], rows, len(values) - len(rows))


class Table:
    """Every column that it gives has a value, or NaN, for each row of data."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.layout = find_layout(path)
        self.headings = self.layout.headings

    def top(self, heading: Heading) -> list[str]:
        """The column's first cells, without the missing ones."""
        column = (row[heading.number - 1] for row in self.layout.top)
        return [cell for cell in column if not re.match(MISSING, cell)]

    def holds_clock(self, heading: Heading) -> bool:
        return 2 * sum(map(is_clock, top := self.top(heading))) > len(top)

    def holds_numbers(self, heading: Heading) -> bool:
        """An empty column with a unit counts, so that no other is taken in its place."""
        top = self.top(heading)
        return 2 * sum(bool(split_number(cell)) for cell in top) > len(top) if top else bool(heading.unit)

    def named(self, name: str) -> list[Heading]:
        """Letter case and punctuation do not count, and the unit may be left out."""
        exact = [one for one in self.headings if one.text == name.strip()]
        loose = [one for one in self.headings if plain(name) in (plain(one.text), one.stem + plain(one.unit))]
        stems = [one for one in self.headings if one.stem == plain(name)]
        return (exact or loose or stems) if plain(name) else exact

    def find(self, column: str | int) -> Heading:
        if re.fullmatch(r"[0-9]{1,9}", name := str(column).strip()):
            if not 1 <= int(name) <= len(self.headings):
                raise BadInput(f"{self.path} has columns 1 to {len(self.headings)}, and no column {name}")
            return self.headings[int(name) - 1]
        found = self.named(name)
        if not found:
            raise BadInput(f"{self.path} has no column {name!r}; it has {listed(self.headings)}")
        if len(found) > 1:
            raise BadInput(f"{name!r} in {self.path} could be {listed(found)}; choose one by its number")
        return found[0]

    def only_measurement(self) -> Heading:
        found = [heading for heading in self.headings if self.holds_numbers(heading)]
        measured = [one for one in found if not self._counts_rows(one)]
        if not measured and len(found) > 1:
            raise BadInput(
                f"{self.path} seems to hold no measurement; name one of {listed(found)} with --column"
            )
        found = [one for one in measured if len(set(self.top(one))) != 1] or measured or found
        if len(with_unit := [one for one in found if si_unit(one.unit)]) == 1:
            return with_unit[0]
        if len(found) != 1:
            choices = listed(found or self.headings)
            raise BadInput(f"choose a column of {self.path} with --column: it has {choices}")
        return found[0]

    def numbers(self, heading: Heading) -> Numbers:
        """In SI units."""
        values = self._read(heading, lambda text: numbers.number(text, self.layout, heading), _A_NUMBER)
        values *= heading.si[1]
        return values

    def readings(self, heading: Heading) -> Numbers:
        """`numbers`, without the -1 that loggers write for no reading, unless others are that low."""
        values = self.numbers(heading)
        marked = values == -heading.si[1]
        if not np.any((values < -0.5 * heading.si[1]) & ~marked):
            values[marked] = math.nan
        if np.isnan(values).all():
            raise BadInput(f"every value in {heading} of {self.path} is missing")
        return values

    def flags(self, heading: Heading) -> Numbers:
        return self._read(heading, lambda text: numbers.flag(text, self.layout, heading), "0 or 1")

    def clock_s(self, heading: Heading) -> Numbers:
        """A column of dates with times, or of times of day, as seconds from the first."""
        stamps = [cell for cell in self.top(heading) if is_clock(cell)]
        ways: list[Numbers] = []
        errors = []
        for form in numbers.clock_formats(stamps, f"{self.path}, {heading}"):
            try:
                times_s = self._read(heading, partial(numbers.clock_s, form=form), _A_TIME)
            except BadInput as error:
                errors.append(error)
                continue
            known = ~np.isnan(times_s)
            if form == numbers.CLOCK_ALONE:  # Past midnight.
                times_s[known] = np.unwrap(times_s[known], period=86400)
            times_s -= times_s[known.argmax()]
            if ways and not np.allclose(ways[0], times_s, rtol=0, atol=1e-4, equal_nan=True):
                raise BadInput(
                    f"{self.path}, {heading}: in {stamps[0]!r} either the day or the month may come first, "
                    "and the log spans several days. Write dates as 2024-01-31"
                )
            ways = ways or [times_s]
        if not ways:
            raise errors[0]
        return ways[0]

    def cell(self, heading: Heading, row: int) -> str:
        """Says where a value is and what it holds, for a message."""
        line, text = self._collect(self._rows().select("line", str(heading.number)).slice(row, 1)).row(0)
        return f"{self.path}, line {line}, {heading}: {(text or '')[:60]!r}"

    def _counts_rows(self, heading: Heading) -> bool:
        """An id, a counter or a time stamp."""
        top = [re.sub(r"[.,]0+$", "", cell) for cell in self.top(heading)]
        if _COUNTER.fullmatch(heading.text):
            return True
        if len(top) > 2 and top in ([str(i + first) for i in range(len(top))] for first in (0, 1)):
            return True
        if not heading.names_time:
            return False
        return not np.any(np.diff(self.numbers(heading)) < 0)

    def _rows(self) -> pl.LazyFrame:
        """Stripped text, in columns named by their number. One more column takes what is beyond the last."""
        names = [str(number) for number in range(1, len(self.headings) + 2)]
        frame = pl.scan_csv(
            self.path.absolute(),
            glob=False,
            encoding="utf8-lossy",
            separator=self.layout.separator,
            eol_char=self.layout.line_end,
            skip_lines=self.layout.skipped_lines,
            has_header=False,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
            truncate_ragged_lines=True,
        ).with_row_index("line", self.layout.skipped_lines + 1)
        frame = frame.with_columns(pl.col(names).str.strip_chars(' \t\r\u00a0"').fill_null(""))
        data = pl.any_horizontal(pl.col(names) != "") & ~pl.col("1").str.contains(REMARK)
        if all(heading.text for heading in self.headings):  # Logs that were joined repeat their headings.
            data &= pl.any_horizontal(pl.col(str(one.number)) != one.text for one in self.headings)
        return frame.filter(data)

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect(engine="streaming")
        except (pl.exceptions.PolarsError, OSError) as error:
            cause = str(error).strip().partition("\n")[0][:120]
            raise BadInput(f"cannot read {self.path} as a table; is a quote left open? ({cause})") from None

    def _read(self, heading: Heading, parse: Callable[[pl.Expr], pl.Expr], due: str) -> Numbers:
        text, value = pl.col(str(heading.number)), pl.col("value")
        unread = pl.when(value.is_null()).then(text)
        frame = self._collect(
            self._rows()
            .with_columns(value=parse(text))
            .select(
                value=pl.when(value.abs() < _OVER_RANGE).then(value).otherwise(math.nan),
                wrong=~unread.str.contains(MISSING).fill_null(True),
                too_wide=pl.col(str(len(self.headings) + 1)) != "",
            )
        )
        if frame["too_wide"].any():
            row = frame["too_wide"].arg_true()[0]
            raise BadInput(
                f"{self.cell(heading, row)} is in a row with more than {len(self.headings)} columns. "
                "With decimal commas, put semicolons between the columns"
            )
        if frame["wrong"].any():
            raise BadInput(f"{self.cell(heading, frame['wrong'].arg_true()[0])} is not {due}")
        return frame["value"].to_numpy(writable=True)


def listed(headings: Sequence[Heading]) -> str:
    names = [f"{one.number} ({one.text[:40]!r})" if one.text else str(one.number) for one in headings[:20]]
    return ", ".join(names) + (" and more" if len(headings) > 20 else "")
