"""Mean power and energy from a meter's readings."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.cell import Cell, Real, Samples
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.formula import Term
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.trials import Accuracy, Trial

BATCHES = 10
"""Neighbouring readings are not independent, so the observations are this many stretches of the log."""
_EVEN_WITHIN = 0.05
_GAP_STEPS = 10
"""A gap is this many times as long as the usual step from one reading to the next."""
_NEIGHBOURS = np.arange(-3, 4)


@dataclass(frozen=True)
class Session:
    """A stretch of a log with no gap in it."""

    start_s: float
    """The time since the log's first row."""
    end_s: float
    power_w: float
    """NaN if it has no reading, or takes no time."""


@dataclass(frozen=True)
class LogFigures:
    figures: dict[str, Estimate]
    """`power` and, for a log with times, `energy`."""
    sessions: list[Session]


def describe_log(
    powers_w: Samples, times_s: Samples | None, meter: Accuracy, max_gap_s: float | None = None
) -> LogFigures:
    """NaN is a missing reading. The energy is the mean power of the others, times the time that was logged.

    A step between readings that is longer than `max_gap_s` was not logged. By default the log's pace decides.
    """
    readings = int(np.count_nonzero(~np.isnan(powers_w)))
    times = np.arange(len(powers_w), dtype=float) if times_s is None else times_s
    times, powers_w = _one_per_time(times, powers_w)
    steps = np.diff(times)
    gaps = _gaps(steps) if max_gap_s is None or times_s is None else np.flatnonzero(steps > max_gap_s)
    if len(gaps) == len(steps) > 0:
        raise BadInput(f"every step of the log is longer than --max-gap; the shortest is {steps.min():g} s")
    steps[gaps] = 0.0
    span = float(steps.sum())
    good = ~np.isnan(powers_w)
    weights = _weights(steps) * good
    if not weights.any():
        raise BadInput("the log has no usable reading")
    weighted = np.where(good, powers_w, 0.0)
    weighted *= weights
    places = np.append(0.0, steps.cumsum()) + times[0] if len(gaps) else times
    starts = np.unique(np.searchsorted(places, places[0] + span * np.arange(BATCHES) / BATCHES))
    energies_j = np.add.reduceat(weighted, starts)
    batches = [
        Trial({}, {"energy_j": energy_j, "duration_s": duration_s}, meters={"device": meter})
        for energy_j, duration_s in zip(energies_j, np.add.reduceat(weights, starts), strict=True)
        if duration_s
    ]

    def energy(cell: Cell) -> Real:
        return cell.energy("energy_j") / cell.mean("duration_s") * span

    metrics = {"power": Metric("W", lambda cell: cell.energy("energy_j") / cell.seconds())}
    if times_s is not None:
        metrics["energy"] = Metric("J", energy)
    figures = {
        name: replace(estimate(Term(name, metric, 0), {0: batches}), trials=readings)
        for name, metric in metrics.items()
    }
    return LogFigures(figures, [] if times_s is None else _sessions(times, gaps, weighted, weights))


def _gaps(steps_s: Samples) -> NDArray[np.intp]:
    """Which steps are far longer than those around them. One under a second must be much of the log."""
    if not len(steps_s):
        return np.array([], dtype=np.intp)
    sample = steps_s[:: 1 + len(steps_s) // 100_000]
    usual_s = float(np.quantile(sample, 0.5, method="lower"))
    least_s = max(_GAP_STEPS * usual_s, min(1.0, 0.1 * float(steps_s.sum())))
    short = sample[sample <= least_s]
    if np.mean((short > usual_s / 2) & (short < usual_s * 2)) < 0.75:
        # A logger with no steady pace, such as one that writes only on a change, often waits long.
        least_s = max(least_s, _GAP_STEPS * float(np.quantile(sample, 0.9, method="lower")))
    long = np.flatnonzero(steps_s > least_s)
    # Several long steps in a row are a slower pace, as while the device sleeps.
    around = np.pad(steps_s, len(_NEIGHBOURS), constant_values=usual_s) if len(long) else steps_s
    local_s = np.median(around[long[:, None] + _NEIGHBOURS + len(_NEIGHBOURS)], axis=1)
    return np.asarray(long[steps_s[long] > _GAP_STEPS * local_s], dtype=np.intp)


def _sessions(times_s: Samples, gaps: NDArray[np.intp], weighted: Samples, weights: Samples) -> list[Session]:
    firsts, lasts = np.append(0, gaps + 1), np.append(gaps, len(times_s) - 1)
    with np.errstate(invalid="ignore"):
        powers_w = np.add.reduceat(weighted, firsts) / np.add.reduceat(weights, firsts)
    ends = zip(times_s[firsts] - times_s[0], times_s[lasts] - times_s[0], powers_w, strict=True)
    return [Session(*map(float, one)) for one in ends]


def _one_per_time(times_s: Samples, powers_w: Samples) -> tuple[Samples, Samples]:
    """A clock that is coarser than the sampling gives several readings one time."""
    fresh = np.concatenate([[True], times_s[1:] != times_s[:-1]])
    if fresh.all():
        return times_s, powers_w
    starts, good = np.flatnonzero(fresh), ~np.isnan(powers_w)
    counts = np.add.reduceat(good, starts, dtype=float)
    with np.errstate(invalid="ignore"):
        return times_s[starts], np.add.reduceat(np.where(good, powers_w, 0.0), starts) / counts


def _weights(steps_s: Samples) -> Samples:
    """The time that each reading stands for: the same if they are evenly spaced, else by trapezoids.

    A step of zero is a gap between sessions.
    """
    if not len(steps_s):
        return np.ones(1)
    if np.ptp(steps_s) <= _EVEN_WITHIN * steps_s.mean():
        return np.full(len(steps_s) + 1, steps_s.mean())
    weights = np.append(steps_s, 0.0)
    weights[1:] += steps_s
    weights /= 2
    return weights
