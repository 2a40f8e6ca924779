"""Remembers which of a PPK2's ranges took each reading, since each range has errors of its own."""

import threading
from array import array
from bisect import bisect_left, bisect_right

from pytest_mqtls.drivers.meter.ppk2.samples import RANGES
from pytest_mqtls.drivers.meter.ppk2.stream import Mean
from pytest_mqtls.drivers.meter.trace import KEPT_READINGS
from pytest_mqtls.roles import RangeUse

_COLUMNS = 2 * RANGES + 1  # each range's charge, each range's time, and the time that was bridged


class RangeLedger:
    """One thread adds, and any other may ask."""

    def __init__(self) -> None:
        self._ends_s = array("d")
        self._rows = array("f")
        self._lock = threading.Lock()

    def add(self, mean: Mean) -> None:
        with self._lock:
            self._ends_s.append(mean.end_s)
            self._rows.extend([*mean.coulombs, *mean.seconds, mean.bridged_s])
            if len(self._ends_s) >= 2 * KEPT_READINGS:
                del self._ends_s[:KEPT_READINGS], self._rows[: KEPT_READINGS * _COLUMNS]

    def use(self, start_s: float, end_s: float) -> RangeUse:
        with self._lock:
            first, last = bisect_right(self._ends_s, start_s), bisect_left(self._ends_s, end_s)
            touched = self._sums(first, last + 1)
            # A sleep shares its first and last reading with a wake, whose charge would swamp its own.
            within = self._sums(first + 1, last)
        sums = within if any(within[RANGES:-1]) else touched
        return RangeUse(_shares(sums[:RANGES]), _shares(sums[RANGES:-1]), touched[-1])

    def _sums(self, first: int, end: int) -> list[float]:
        rows = self._rows[first * _COLUMNS : end * _COLUMNS]
        return [sum(rows[column::_COLUMNS]) for column in range(_COLUMNS)]


def _shares(amounts: list[float]) -> tuple[float, ...]:
    """With nothing to go by, all is laid to the top range, which is the least accurate."""
    total = sum(map(abs, amounts))
    return tuple(abs(amount) / total for amount in amounts) if total else (0.0,) * (RANGES - 1) + (1.0,)
