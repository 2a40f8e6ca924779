"""Mean power and energy from a meter's readings."""

from dataclasses import replace

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.cell import Cell, Real, Samples
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.formula import Term
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.trials import Accuracy, Trial

BATCHES = 10
"""Neighbouring readings are not independent, so the observations are this many stretches of the log."""
_EVEN_WITHIN = 0.05


def describe_log(powers_w: Samples, times_s: Samples | None, meter: Accuracy) -> dict[str, Estimate]:
    """NaN is a missing reading. The energy is the mean power of the others, times the whole span."""
    places = np.arange(len(powers_w), dtype=float) if times_s is None else times_s
    span = float(places[-1] - places[0])
    readings = int(np.count_nonzero(~np.isnan(powers_w)))
    warning = "" if times_s is None else _pause(times_s)
    places, powers_w = _one_per_time(places, powers_w)
    good = ~np.isnan(powers_w)
    weights = _weights(places) * good
    if not weights.any():
        raise BadInput("the log has no usable reading")
    starts = np.unique(np.searchsorted(places, places[0] + span * np.arange(BATCHES) / BATCHES))
    energies_j = np.add.reduceat(np.where(good, powers_w, 0.0) * weights, starts)
    batches = [
        Trial(
            {},
            {"energy_j": energy_j, "duration_s": duration_s},
            meters={"device": meter},
            notes={"warning": warning},
        )
        for energy_j, duration_s in zip(energies_j, np.add.reduceat(weights, starts), strict=True)
        if duration_s
    ]

    def energy(cell: Cell) -> Real:
        return cell.energy("energy_j") / cell.mean("duration_s") * span

    metrics = {"power": Metric("W", lambda cell: cell.energy("energy_j") / cell.seconds())}
    if times_s is not None:
        metrics["energy"] = Metric("J", energy)
    return {
        name: replace(estimate(Term(name, metric, 0), {0: batches}), trials=readings)
        for name, metric in metrics.items()
    }


def _one_per_time(times_s: Samples, powers_w: Samples) -> tuple[Samples, Samples]:
    """A clock that is coarser than the sampling gives several readings one time."""
    fresh = np.concatenate([[True], times_s[1:] != times_s[:-1]])
    if fresh.all():
        return times_s, powers_w
    starts, good = np.flatnonzero(fresh), ~np.isnan(powers_w)
    counts = np.add.reduceat(good, starts, dtype=float)
    with np.errstate(invalid="ignore"):
        return times_s[starts], np.add.reduceat(np.where(good, powers_w, 0.0), starts) / counts


def _weights(times_s: Samples) -> Samples:
    """The time that each reading stands for: the same if they are evenly spaced, else by trapezoids."""
    if len(times_s) < 2:
        return np.ones(1)
    steps_s = np.diff(times_s)
    if np.ptp(steps_s) <= _EVEN_WITHIN * steps_s.mean():
        return np.full(len(times_s), steps_s.mean())
    weights = np.append(steps_s, 0.0)
    weights[1:] += steps_s
    weights /= 2
    return weights


def _pause(times_s: Samples) -> str:
    steps_s = np.diff(times_s)
    longest_s, span_s = steps_s.max(), times_s[-1] - times_s[0]
    if longest_s < 0.1 * span_s or longest_s < 10 * np.median(steps_s[steps_s > 0]):
        return ""
    return f"no row for {longest_s:g} s of {span_s:g} s: the readings on either side stand for that time"
