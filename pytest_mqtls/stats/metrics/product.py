"""Metrics of a user's own firmware: what can be seen from outside, and what the sketch reports."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.cell import Cell, Real
from pytest_mqtls.stats.metrics import device
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.trials import Trial

NAME = "[a-z][a-z0-9_]{0,47}"
REPORTED = "reported_"
"""Starts the name under which a trial holds what the sketch reported, so that it replaces nothing."""
_UNITS = {"time": "s", "s": "s", "ms": "ms", "us": "us", "bytes": "B", "mv": "mV", "dbm": "dBm"}
_LARGER_IS_BETTER = {"free", "least"}


def _guarded(cell: Cell, name: str, bare: Real) -> Real:
    """The device's metric allows for a rare slow wake under loss. Total loss leaves nothing to chance."""
    return bare if cell.workload.get("loss") == 1 else device.METRICS[name].compute(cell)


def _awake_time(cell: Cell) -> Real:
    return _guarded(cell, "awake_time", cell.mean("awake_s"))


def _energy_per_wake(cell: Cell) -> Real:
    return _guarded(cell, "energy_per_wake", cell.energy("wake_energy_j", "awake_s"))


def _period(cell: Cell) -> Real:
    if cell.workload.get("wake") != "reset":
        return cell.seconds()
    period_s, awake_s = cell.workload.get("period_s"), float(cell.column("awake_s").mean())
    if period_s is None:
        raise BadInput('with wake="reset", figures per cycle are projected: give the Product its period_s')
    if period_s < awake_s:
        raise BadInput(f"it is awake for {awake_s:.3g} s, which period_s={period_s:g} cannot hold")
    cell.warnings.append(f"projected to a period of {period_s:g} s; the rig cut each sleep short")
    return period_s


def _energy_per_cycle(cell: Cell) -> Real:
    if cell.workload.get("wake") != "reset":
        return _guarded(cell, "energy_per_cycle", cell.energy("energy_j"))
    asleep_s = _period(cell) - cell.seconds("awake_s")
    return _energy_per_wake(cell) + device.METRICS["sleep_power"].compute(cell) * asleep_s


def _bytes_delivered(cell: Cell) -> Real:
    """As a share of the wakes times a size, so that a run with no loss does not look exact."""
    if not cell.column("delivered").any():
        return cell.mean("delivered_bytes")
    return cell.mean("delivered_bytes") / cell.mean("delivered") * cell.fraction("delivered")


METRICS = {
    "awake_time": Metric("s", _awake_time),
    "delivered": device.METRICS["delivered"],
    "energy_per_wake": Metric("J", _energy_per_wake, metered=True),
    "sleep_power": device.METRICS["sleep_power"],
    "energy_per_cycle": Metric("J", _energy_per_cycle, metered=True),
    "power": Metric("W", lambda cell: _energy_per_cycle(cell) / _period(cell), metered=True),
    "throughput": Metric("B/s", lambda cell: _bytes_delivered(cell) / _period(cell), larger_is_better=True),
    "efficiency": Metric(
        "B/J",
        lambda cell: _bytes_delivered(cell) / _energy_per_cycle(cell),
        larger_is_better=True,
        metered=True,
    ),
}

GATED = ("energy_per_wake", "awake_time", "delivered")
"""What a comparison of two builds looks at, unless told otherwise."""


def could_be_reported(name: str) -> bool:
    """A near miss of a built-in name is taken for a slip, which would otherwise show only after measuring."""
    return bool(re.fullmatch(NAME + "(_time)?", name)) and not get_close_matches(name, METRICS, cutoff=0.92)


def reported_in(trials: Iterable[Trial]) -> dict[str, Metric]:
    keys = dict.fromkeys(key for trial in trials for key in trial.values if key.startswith(REPORTED))
    names = (key.removeprefix(REPORTED) for key in keys)
    return {name: reported(name) for name in names if name not in METRICS}


@cache
def reported(name: str) -> Metric:
    """The mean over the wakes that reported it. The name's words give the unit, and which way is worse."""

    def compute(cell: Cell) -> Real:
        samples = np.array([trial.values.get(REPORTED + name, np.nan) for trial in cell.trials])
        present = ~np.isnan(samples)
        if not present.any():
            others = ", ".join(reported_in(cell.trials)) or "nothing (see mqtls_report.h)"
            raise BadInput(
                f"{name!r} is no built-in metric of a Product ({', '.join(METRICS)}), and no wake "
                f"reported it; the sketch reported {others}"
            )
        cell.modelled |= any(REPORTED + name in trial.modelled for trial in cell.trials)
        return cell.mean_of(np.where(present, samples, 0.0)) / cell.mean_of(present.astype(float))

    words = name.split("_")
    better = bool(_LARGER_IS_BETTER.intersection(words))
    return Metric(_UNITS.get(words[-1], ""), compute, better, can_be_zero=True)
