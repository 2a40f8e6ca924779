"""One metric's trials on the two sides of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.trials import Trial


@dataclass(frozen=True)
class Pair:
    name: str
    metric: Metric
    a: Sequence[Trial]
    b: Sequence[Trial]
    without_outliers: "Pair | None" = None
    """The same samples less their outliers, if those move a mean."""
