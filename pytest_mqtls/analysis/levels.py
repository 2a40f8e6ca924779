"""The present level of each series of runs, and where its level changed."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.intervals import TAIL, t_quantile
from pytest_mqtls.stats.samples import as_trials, mean_of
from pytest_mqtls.stats.trends import ChangePoint, change_points
from pytest_mqtls.store.series import Series, read_series

MAX_POINTS = 50_000


@dataclass(frozen=True)
class Trend:
    series: Series
    level: Estimate
    """Since the last change."""
    changes: list[ChangePoint]


def trends(path: Path, column: str | None = None) -> list[Trend]:
    everything = read_series(path, column)
    if any(len(series.points) > MAX_POINTS for series in everything):
        raise BadInput(f"a history may have up to {MAX_POINTS:,} runs")
    found = []
    for series in everything:
        changes = change_points([point.value for point in series.points])
        found.append(Trend(series, _level(series, changes[-1].index if changes else 0), changes))
    return found


def _level(series: Series, first: int) -> Estimate:
    """Nights that had the same seed repeat each other, so their scatter hides the sampling error."""
    points = series.points[first:]
    values = [point.value for point in points]
    found = estimate(mean_of("", series.unit), {"": as_trials(values, modelled=series.modelled)})
    u = fmean(point.u for point in points) / math.sqrt(len(set(values)))
    reach = t_quantile(TAIL, math.inf) * u
    if found.high - found.value >= reach:
        return found
    return replace(
        found, u=u, dof=math.inf, low=found.value - reach, high=found.value + reach, budget=(("sampling", u),)
    )
