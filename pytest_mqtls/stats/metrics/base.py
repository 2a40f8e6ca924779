"""What a metric is."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_mqtls.stats.cell import Cell, Real


@dataclass(frozen=True)
class Metric:
    """A formula over one arm's trials. `side="server"` looks up the name with `server_` in front."""

    unit: str
    compute: Callable[[Cell], Real]
    larger_is_better: bool = False
    metered: bool = False
    can_be_zero: bool = False
    """Or negative. Its band is linear, and two of these are compared by their difference."""
    counts: str = ""
    """The 0-or-1 value of which this is the mean. On its own, such a metric gets an exact interval."""
    parameters: str = ""
    """What the user chose for it. It is part of the metric's name, and so of its key in a history."""
    is_fraction: bool = False
    """It lies within 0 and 1, and so does its band."""


def mean(name: str, unit: str, *, larger_is_better: bool = False) -> Metric:
    return Metric(unit, lambda cell: cell.mean(name), larger_is_better)


def fraction(name: str, *, larger_is_better: bool = False) -> Metric:
    return Metric(
        "",
        lambda cell: cell.fraction(name),
        larger_is_better,
        can_be_zero=not larger_is_better,
        counts=name,
        is_fraction=True,
    )
