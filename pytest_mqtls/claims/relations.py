"""Quantities, which measure nothing until a relation asks."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from pytest_mqtls.claims.arms import arms_of
from pytest_mqtls.claims.judge import Judge
from pytest_mqtls.claims.results import Asked
from pytest_mqtls.claims.verdict import Verdict, all_of
from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.formula import Formula, Operation, is_positive, phrase, unit
from pytest_mqtls.stats.verdicts import Claim
from pytest_mqtls.workloads.base import number, one_of


class _Relation(partial[Any]):
    """A plain method would be true, so `assert q.not_regressed` would pass."""

    def __bool__(self) -> bool:
        raise BadInput(f"{self.func.__name__} was never called: write {self.func.__name__}(...)")


class Quantity:
    def __init__(self, judge: Judge, formula: Formula) -> None:
        self._judge = judge
        self._asked = Asked(formula)
        judge.loop.journal.current.quantities.append(self._asked)
        for name in ("greater_than", "less_than", "equivalent", "not_regressed", "estimate"):
            setattr(self, name, _Relation(getattr(self, name)))

    @property
    def _formula(self) -> Formula:
        """Whatever reads it uses the quantity."""
        self._asked.used = True
        return self._asked.formula

    def __add__(self, other: "Quantity | float") -> "Quantity":
        return self._combined("+", self, other)

    def __radd__(self, other: float) -> "Quantity":
        return self._combined("+", other, self)

    def __sub__(self, other: "Quantity | float") -> "Quantity":
        return self._combined("-", self, other)

    def __rsub__(self, other: float) -> "Quantity":
        return self._combined("-", other, self)

    def __mul__(self, other: "Quantity | float") -> "Quantity":
        return self._combined("*", self, other)

    def __rmul__(self, other: float) -> "Quantity":
        return self._combined("*", other, self)

    def __truediv__(self, other: "Quantity | float") -> "Quantity":
        return self._combined("/", self, other)

    def __rtruediv__(self, other: float) -> "Quantity":
        return self._combined("/", other, self)

    def greater_than(self, bound: "Quantity | float") -> Verdict:
        formula, edge = self._against(bound)
        return self._decide(Claim(formula, phrase(formula, f"> {_shown(edge, formula)}"), above=edge))

    def less_than(self, bound: "Quantity | float") -> Verdict:
        formula, edge = self._against(bound)
        return self._decide(Claim(formula, phrase(formula, f"< {_shown(edge, formula)}"), below=edge))

    def equivalent(self, margin: float) -> Verdict:
        """That this ratio lies between 1 / (1 + margin) and 1 + margin."""
        self._asked.used = True
        margin = number("margin", margin, 1e-6, 1, " (10% is 0.10)")
        if unit(self._formula):
            raise BadInput(
                f"equivalent() is for a ratio, but {self._formula} is in {unit(self._formula)}: use rig.ratio"
            )
        statement = phrase(self._formula, f"within {margin * 100:g}% of 1")
        return self._decide(Claim(self._formula, statement, 1 / (1 + margin), 1 + margin))

    def not_regressed(self, detect: float = 0.10, *, larger_is_better: bool | None = None) -> Verdict:
        """Against the base build or the history. `detect` is the regression that must not get through.

        Which way is better follows from the metrics, unless `larger_is_better` says.
        """
        formula = self._formula
        one_of("larger_is_better", larger_is_better, (None, False, True))
        detect = number("detect", detect, 1e-6, 1, " (10% is 0.10)")
        return Verdict(self._judge.compare(formula, detect, larger_is_better), self._judge.loop.journal)

    def estimate(self, trials: int | None = None) -> Estimate:
        """The value and its 95% band from a fixed number of trials per arm, with no verdict."""
        formula = self._formula
        self._judge.loop.require_meter(formula)
        return estimate(formula, self._judge.fixed_sample(arms_of(formula), trials), paired=True)

    def __bool__(self) -> bool:
        raise BadInput(
            f"{self._formula} is a quantity, not a verdict: assert a relation, such as .greater_than(1)"
        )

    def __eq__(self, other: object) -> bool:
        if other is self or not isinstance(other, Quantity | int | float):
            return other is self
        self._asked.used = True
        raise BadInput(
            "a quantity has a band: compare it with .greater_than(), .less_than() or .equivalent()"
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<quantity {self._asked.formula}>"

    def _decide(self, claim: Claim) -> Verdict:
        judge = self._judge
        return Verdict(
            judge.decide(claim), judge.loop.journal, lambda among: judge.decide(replace(claim, among=among))
        )

    def _against(self, bound: "Quantity | float") -> tuple[Formula, float]:
        if not isinstance(bound, Quantity):
            return self._formula, _constant(bound)
        difference = (self - bound)._formula  # which also refuses unlike units
        if not (is_positive(self._formula) and is_positive(bound._formula)):
            return difference, 0.0
        return (self / bound)._formula, 1.0

    def _combined(self, symbol: str, left: "Quantity | float", right: "Quantity | float") -> "Quantity":
        sides = [side._formula if isinstance(side, Quantity) else _constant(side) for side in (left, right)]
        if any(isinstance(side, Quantity) and side._judge is not self._judge for side in (left, right)):
            raise BadInput("a comparison cannot span two rigs")
        return Quantity(self._judge, Operation(symbol, *sides))


def rises(quantities: Iterable[Quantity]) -> Verdict:
    """That each quantity is greater than the one before it."""
    return all_of(later.greater_than(earlier) for earlier, later in _steps(quantities))


def falls(quantities: Iterable[Quantity]) -> Verdict:
    """That each quantity is less than the one before it."""
    return all_of(later.less_than(earlier) for earlier, later in _steps(quantities))


def _steps(quantities: Iterable[Quantity]) -> list[tuple[Quantity, Quantity]]:
    given = list(quantities)
    if len(given) < 2 or not all(isinstance(one, Quantity) for one in given):
        raise BadInput("rises and falls need two quantities or more, each from rig.metric")
    return list(pairwise(given))


def _constant(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise BadInput(f"expected a finite number or a quantity, not {value!r}")
    return float(value)


def _shown(bound: float, formula: Formula) -> str:
    return f"{bound:g} {unit(formula)}".strip()
