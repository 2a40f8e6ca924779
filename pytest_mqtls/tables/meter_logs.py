"""A meter's log: times, and either powers, or currents and a voltage."""

import re
from dataclasses import dataclass

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.headings import Heading
from pytest_mqtls.tables.table import Numbers, Table, listed

_TRACE_FORMAT = 1
"""The newest that this release reads, of the traces that its own meters keep."""
_QUANTITIES = {
    "power": ("W", r"p|.*power.*"),
    "current": ("A", r"i|.*current.*"),
    "voltage": ("V", r"u|.*voltage.*"),
}
# Unix time since 2001 has 10 digits in seconds.
_EPOCH_UNITS = ((1e18, 1e-9, "nanoseconds"), (1e15, 1e-6, "microseconds"), (1e12, 1e-3, "milliseconds"))
_SPREADSHEET_DAYS = (36526, 73050)


@dataclass(frozen=True)
class Choices:
    """Columns by name or number. Those left out are found by their headings."""

    time: str | None = None
    power: str | None = None
    current: str | None = None
    voltage: str | None = None
    voltage_v: float | None = None


@dataclass(frozen=True)
class MeterLog:
    powers_w: Numbers
    """NaN where a reading is missing."""
    times_s: Numbers | None
    """They never fall."""
    columns: dict[str, str]
    """Which column gave each quantity."""
    warnings: tuple[str, ...]


class Quantities:
    """Reads a table's physical quantities, and notes what it chose and assumed."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns: dict[str, str] = {}
        self.warnings: list[str] = []

    def column(self, quantity: str, chosen: str | None) -> Heading | None:
        if chosen is not None:
            return self.table.find(chosen)
        unit, pattern = _QUANTITIES[quantity]
        numeric = [one for one in self.table.headings if self.table.holds_numbers(one)]
        named = [one for one in numeric if re.fullmatch(pattern, one.stem)]
        in_unit = [one for one in numeric if one.si[0] == unit]
        exact = [one for one in named if one.stem == quantity]
        return self._only(quantity, [one for one in named if one in in_unit] or in_unit or exact or named)

    def read(self, quantity: str, heading: Heading) -> Numbers:
        self._use(quantity, heading, _QUANTITIES[quantity][0])
        return self.table.readings(heading)

    def powers_w(self, choices: Choices) -> Numbers:
        powers_w = self._powers_w(choices)
        if negative := np.count_nonzero(powers_w < 0):
            self.warnings.append(
                f"the power is negative in {negative:,} of the rows, down to {np.nanmin(powers_w):.3g} W, "
                "and was kept. If that marks a missing reading, empty those cells"
            )
        return powers_w

    def _powers_w(self, choices: Choices) -> Numbers:
        by_current = any(one is not None for one in (choices.current, choices.voltage, choices.voltage_v))
        if by_current and choices.power is not None:
            raise BadInput("give either --power-column, or a current and a voltage, but not both")
        if choices.voltage is not None and choices.voltage_v is not None:
            raise BadInput("give either --voltage or --voltage-column, but not both")
        if not by_current and (power := self.column("power", choices.power)):
            return self.read("power", power)
        if not (current := self.column("current", choices.current)):
            raise BadInput(
                f"cannot tell which column of {self.table.path} holds the {'' if by_current else 'power or '}"
                f"current: name it with {'' if by_current else '--power-column or '}--current-column. "
                f"It has {listed(self.table.headings)}"
            )
        if choices.voltage_v is not None:
            return self.read("current", current) * choices.voltage_v
        if not (voltage := self.column("voltage", choices.voltage)):
            raise BadInput(
                f"{self.table.path} has a current but no voltage: give the supply's, as in --voltage 3.3, "
                "or name its column with --voltage-column"
            )
        powers_w = self.read("current", current) * self.read("voltage", voltage)
        if np.isnan(powers_w).all():
            raise BadInput(f"no row of {self.table.path} has both a current and a voltage")
        return powers_w

    def time_column(self, chosen: str | None) -> Heading | None:
        table = self.table
        if chosen is not None:
            return table.find(chosen)
        clocks = [one for one in table.headings if table.holds_clock(one)]
        numeric = [one for one in table.headings if table.holds_numbers(one)]
        named = [one for one in numeric if one.names_time]
        in_unit = [one for one in numeric if one.si[0] == "s"]
        found = [one for one in named if one in in_unit] or clocks or named or in_unit
        return self._only("time", found)

    def times_s(self, heading: Heading) -> Numbers:
        if self.table.holds_clock(heading):
            self.columns["time"] = str(heading)
            return self.table.clock_s(heading)
        times = self.table.numbers(heading)
        known = times[~np.isnan(times)]
        if not heading.unit and len(known):
            if _SPREADSHEET_DAYS[0] < known[0] < _SPREADSHEET_DAYS[1] and np.ptp(known) < len(known) / 1000:
                raise BadInput(
                    f"{heading} of {self.table.path} may hold seconds, or a spreadsheet's days: "
                    "put (s) or (d) after its name"
                )
            for least, scale, name in _EPOCH_UNITS:
                if least <= known[0] < 5 * least:
                    self.columns["time"] = str(heading)
                    self.warnings.append(f"{heading} names no unit, and was taken as Unix time in {name}")
                    return np.asarray((times - known[0]) * scale)
        self._use("time", heading, "s")
        return times

    def _use(self, quantity: str, heading: Heading, unit: str) -> None:
        if not heading.unit:
            self.warnings.append(f"{heading} names no unit, and was taken to be in {unit}")
        elif heading.si[0] != unit:
            raise BadInput(
                f"{heading} of {self.table.path} is in {heading.unit!r}, but a {quantity} must be in {unit}, "
                f"m{unit}, u{unit} or n{unit}. Choose another column, or correct the heading"
            )
        self.columns[quantity] = str(heading)

    def _only(self, quantity: str, found: list[Heading]) -> Heading | None:
        if len(found) > 1:
            raise BadInput(
                f"the {quantity} in {self.table.path} could be column {listed(found)}; "
                f"choose with --{quantity}-column"
            )
        return found[0] if found else None


def read_meter_log(table: Table, choices: Choices) -> MeterLog:
    own = re.search(r"pytest-mqtls power trace; format (\d{1,9})", table.layout.title)
    if own and int(own[1]) > _TRACE_FORMAT:
        raise BadInput(f"{table.path} has format {own[1]}, which a later release wrote: upgrade pytest-mqtls")
    quantities = Quantities(table)
    powers_w, times_s = quantities.powers_w(choices), None
    if heading := quantities.time_column(choices.time):
        powers_w, times_s = _in_order(table, heading, powers_w, quantities.times_s(heading))
    else:
        quantities.warnings.append(
            "no time column was found, so every reading counts the same: see --time-column"
        )
    return MeterLog(powers_w, times_s, quantities.columns, tuple(quantities.warnings))


def _in_order(table: Table, heading: Heading, powers_w: Numbers, times_s: Numbers) -> tuple[Numbers, Numbers]:
    untimed = np.isnan(times_s)
    if untimed.any():
        # A reading with no time is a missing one, which lies somewhere between its neighbours.
        powers_w[untimed] = np.nan
        if np.isnan(powers_w).all():
            raise BadInput(f"no reading of {table.path} has a time in {heading}")
        times_s[untimed] = np.interp(np.flatnonzero(untimed), np.flatnonzero(~untimed), times_s[~untimed])
    falls = times_s[1:] < times_s[:-1]
    if falls.any():
        if np.any(times_s[1:] > times_s[:-1]):
            raise BadInput(
                f"{table.cell(heading, int(falls.argmax()) + 1)} is earlier than the time before it. "
                "Sort the rows, or split the file where the clock was set back"
            )
        return powers_w[::-1], times_s[::-1]
    if times_s[0] == times_s[-1]:
        raise BadInput(f"no time passes in {heading} of {table.path}; a log needs two times or more")
    return powers_w, times_s
