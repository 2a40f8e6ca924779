"""Where a series of nightly values changed its level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from pytest_mqtls.stats.cell import Samples

SHORTEST_LEVEL = 3
"""A level lasts at least this many nights, so that one or two bad ones are not a change."""
SMALLEST_CHANGE = 0.015
_PENALTY = 6
_OUTLIER = 4
_FAR, _FAR_SHARE = 5, 0.05
"""An outlier is five times as far from the median as the others are, and at least 5% from it."""


@dataclass(frozen=True)
class ChangePoint:
    index: int
    """The position of the first value at the new level, counted from 0."""
    before: float
    after: float
    """The medians of the two levels."""


def outliers(values: Sequence[float] | Samples) -> list[int]:
    """The places of the few values, at most about a quarter, that lie far beyond all the others."""
    raw = np.asarray(values, dtype=float)
    if (
        len(raw) < SHORTEST_LEVEL or np.isin(raw, (0, 1)).all()
    ):  # Rare failures are what such a series counts.
        return []
    centre = float(np.median(raw))
    distances = np.abs(raw - centre)
    others = np.sort(distances)[: -((len(raw) + 1) // 4)]
    share = _FAR_SHARE if len(raw) >= 2 * SHORTEST_LEVEL else 0.5  # So few values hardly show their scatter.
    return np.flatnonzero(distances > max(_FAR * others[-1], share * abs(centre))).tolist()


def change_points(values: Sequence[float] | Samples) -> list[ChangePoint]:
    raw = np.asarray(values, dtype=float)
    if len(raw) < 2 * SHORTEST_LEVEL or raw.min() == raw.max():
        return []
    series = np.log(raw) if raw.min() > 0 else raw / np.median(np.abs(raw[raw != 0]))
    # Differences see the noise but not the steps. Noise below the smallest change would only find ripples.
    noise = max(float(np.median(np.abs(np.diff(series)))) / 0.954, SMALLEST_CHANGE / 10)
    local = median_filter(series, size=2 * SHORTEST_LEVEL - 1, mode="mirror")
    cleaned = np.where(np.abs(series - local) > _OUTLIER * noise, local, series)
    edges = _best_edges((cleaned - cleaned.mean()) / noise, _PENALTY * math.log(len(series)))
    while len(edges) > 2:
        steps = np.abs(np.diff([np.median(series[start:end]) for start, end in pairwise(edges)]))
        if steps.min() >= SMALLEST_CHANGE:
            break
        del edges[int(steps.argmin()) + 1]
    levels = [float(np.median(raw[start:end])) for start, end in pairwise(edges)]
    return [ChangePoint(edge, *pair) for edge, pair in zip(edges[1:-1], pairwise(levels), strict=True)]


def _best_edges(series: Samples, penalty: float) -> list[int]:
    """The levels' starts, and the end, with the least squared error plus a penalty for each level.

    This is the PELT search of Killick, Fearnhead and Eckley (2012).
    """
    sums = np.append(0.0, series.cumsum())
    # Every split has the same sum of squares, so a level's cost is minus its squared sum over its length.
    least, start_of = np.full(len(sums), math.inf), np.zeros(len(sums), dtype=int)
    least[0] = 0.0
    places, earliest = np.arange(len(sums), dtype=float), np.zeros(len(sums), dtype=int)
    for end in range(SHORTEST_LEVEL, len(sums)):
        # Starts that an earlier end beat are out of the race, once a level from that end is long enough.
        starts = slice(earliest[end - SHORTEST_LEVEL], end - SHORTEST_LEVEL + 1)
        costs = least[starts] - (sums[end] - sums[starts]) ** 2 / (end - places[starts])
        best = int(costs.argmin())
        least[end], start_of[end] = costs[best] + penalty, starts.start + best
        earliest[end] = starts.start + np.argmax(costs <= least[end])
    edges = [len(series)]
    while edges[-1]:
        edges.append(int(start_of[edges[-1]]))
    return edges[::-1]
