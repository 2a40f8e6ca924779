"""Where a series of nightly values changed its level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from ruptures import KernelCPD
from scipy.ndimage import median_filter

from pytest_mqtls.stats.cell import Samples

SHORTEST_LEVEL = 3
"""So that one or two bad nights are no change."""
SMALLEST_CHANGE = 0.015
_PENALTY = 6
_OUTLIER = 4


@dataclass(frozen=True)
class ChangePoint:
    index: int
    """Of the first value at the new level, from 0."""
    before: float
    after: float
    """The medians of the two levels."""


def change_points(values: Sequence[float] | Samples) -> list[ChangePoint]:
    raw = np.asarray(values, dtype=float)
    if len(raw) < 2 * SHORTEST_LEVEL or raw.min() == raw.max():
        return []
    series = np.log(raw) if raw.min() > 0 else raw / np.abs(raw).max()
    # Differences see the noise but not the steps. Noise below the smallest change would only find ripples.
    noise = max(float(np.median(np.abs(np.diff(series)))) / 0.954, SMALLEST_CHANGE / 10)
    local = median_filter(series, size=2 * SHORTEST_LEVEL - 1, mode="mirror")
    cleaned = np.where(np.abs(series - local) > _OUTLIER * noise, local, series)
    search = KernelCPD(kernel="linear", min_size=SHORTEST_LEVEL).fit((cleaned - cleaned.mean()) / noise)
    edges = [0, *map(int, search.predict(pen=_PENALTY * math.log(len(series))))]
    while len(edges) > 2:
        steps = np.abs(np.diff([np.median(series[start:end]) for start, end in pairwise(edges)]))
        if steps.min() >= SMALLEST_CHANGE:
            break
        del edges[int(steps.argmin()) + 1]
    levels = [float(np.median(raw[start:end])) for start, end in pairwise(edges)]
    return [ChangePoint(edge, *pair) for edge, pair in zip(edges[1:-1], pairwise(levels), strict=True)]
