"""Bare numbers as trials, so that they get the same bands as everything else."""

from collections.abc import Iterable

from pytest_mqtls.stats.formula import Term
from pytest_mqtls.stats.metrics.base import mean
from pytest_mqtls.trials import Trial

_BLOCKS = 20


def as_trials(values: Iterable[float], *, modelled: bool = False, independent: bool = False) -> list[Trial]:
    """Unless they are `independent`, neighbours form blocks, whose means widen the band if values drift."""
    samples = list(map(float, values))
    blocks = max(1, min(_BLOCKS, len(samples) // 10))
    marked = ("value",) * modelled
    return [
        Trial(
            {},
            {"value": value},
            modelled=marked,
            block=index * blocks // len(samples),
            repeatable=independent,
        )
        for index, value in enumerate(samples)
    ]


def mean_of(arm: str, unit: str, *, larger_is_better: bool = False) -> Term:
    return Term("mean", mean("value", unit, larger_is_better=larger_is_better), arm)
