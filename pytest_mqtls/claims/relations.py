"""Quantities, which measure nothing until a relation asks, and the verdicts that relations give."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from pytest_mqtls.errors import BadInput, Inconclusive
from pytest_mqtls.stats.formula import Formula, Operation, is_positive, phrase, unit
from pytest_mqtls.stats.verdicts import Claim, Finding, Outcome
from pytest_mqtls.workloads.base import number, one_of

if TYPE_CHECKING:
    from pytest_mqtls.claims.rig import Rig


class Verdict:
    """True if it holds, false if it is refuted or regressed. Otherwise `bool` raises `Inconclusive`."""

    def __init__(
        self, finding: Finding, log: list["Verdict"], again: Callable[[int], Finding] | None = None
    ) -> None:
        self._finding = finding
        self._log = log
        self._again = again
        self._members: Sequence[Verdict] = ()
        self._examined = False
        log.append(self)

    @property
    def outcome(self) -> Outcome:
        self._examined = True
        return self._finding.outcome

    @property
    def value(self) -> float:
        return self._finding.estimate.value

    @property
    def low(self) -> float:
        return self._finding.estimate.low

    @property
    def high(self) -> float:
        return self._finding.estimate.high

    @property
    def trials(self) -> int:
        """Per arm."""
        return self._finding.estimate.trials

    def __bool__(self) -> bool:
        if self.outcome == "inconclusive":
            raise Inconclusive(str(self))
        return self.outcome == "holds"

    def __str__(self) -> str:
        deciding = [member for member in self._members if member._finding.outcome == self._finding.outcome]
        return "\n".join(map(str, deciding)) or self._finding.explanation()

    def __repr__(self) -> str:
        return f"<{self._finding.headline()}>"


class _Relation(partial[Verdict]):
    """A plain method would be true, so `assert q.not_regressed` would pass."""

    def __bool__(self) -> bool:
        raise BadInput(f"{self.func.__name__} was never called: write {self.func.__name__}(...)")


class Quantity:
    def __init__(self, rig: "Rig", formula: Formula) -> None:
        self._rig = rig
        self._formula = formula
        for name in ("greater_than", "less_than", "equivalent", "not_regressed"):
            setattr(self, name, _Relation(getattr(self, name)))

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
        return self._rig._decide(Claim(formula, phrase(formula, f"> {_shown(edge, formula)}"), above=edge))

    def less_than(self, bound: "Quantity | float") -> Verdict:
        formula, edge = self._against(bound)
        return self._rig._decide(Claim(formula, phrase(formula, f"< {_shown(edge, formula)}"), below=edge))

    def equivalent(self, margin: float) -> Verdict:
        """That this ratio lies between 1 / (1 + margin) and 1 + margin."""
        margin = number("margin", margin, 1e-6, 1, " (10% is 0.10)")
        if unit(self._formula):
            raise BadInput(
                f"equivalent() is for a ratio, but {self._formula} is in {unit(self._formula)}: use rig.ratio"
            )
        statement = phrase(self._formula, f"within {margin * 100:g}% of 1")
        return self._rig._decide(Claim(self._formula, statement, 1 / (1 + margin), 1 + margin))

    def not_regressed(self, detect: float = 0.10, *, larger_is_better: bool | None = None) -> Verdict:
        """Against the base build or the history. `detect` is the regression that must not get through.

        Which way is better follows from the metrics, unless `larger_is_better` says.
        """
        one_of("larger_is_better", larger_is_better, (None, False, True))
        detect = number("detect", detect, 1e-6, 1, " (10% is 0.10)")
        return self._rig._gate(self._formula, detect, larger_is_better)

    def __bool__(self) -> bool:
        raise BadInput(
            f"{self._formula} is a quantity, not a verdict: assert a relation, such as .greater_than(1)"
        )

    def __eq__(self, other: object) -> bool:
        if other is self or not isinstance(other, Quantity | int | float):
            return other is self
        raise BadInput(
            "a quantity has a band: compare it with .greater_than(), .less_than() or .equivalent()"
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<quantity {self._formula}>"

    def _against(self, bound: "Quantity | float") -> tuple[Formula, float]:
        if not isinstance(bound, Quantity):
            return self._formula, _constant(bound)
        difference = self - bound  # which also refuses unlike units
        if not (is_positive(self._formula) and is_positive(bound._formula)):
            return difference._formula, 0.0
        return (self / bound)._formula, 1.0

    def _combined(self, symbol: str, left: "Quantity | float", right: "Quantity | float") -> "Quantity":
        sides = [side._formula if isinstance(side, Quantity) else _constant(side) for side in (left, right)]
        if any(isinstance(side, Quantity) and side._rig is not self._rig for side in (left, right)):
            raise BadInput("a comparison cannot span two rigs")
        return Quantity(self._rig, Operation(symbol, *sides))


def all_of(*verdicts: Verdict | Iterable[Verdict]) -> Verdict:
    """Holds if every one does. One that is refuted outweighs any that are inconclusive."""
    members = [one for given in verdicts for one in ([given] if isinstance(given, Verdict) else given)]
    if not members or not all(isinstance(member, Verdict) for member in members):
        raise BadInput("all_of needs one verdict or more, and nothing else")
    leaves = [leaf for member in members for leaf in member._members or [member]]
    for member in [*members, *leaves]:
        member._examined = True
    for leaf in leaves:
        if leaf._finding.outcome == "refuted" and leaf._again and len(leaves) > 1:
            leaf._finding = leaf._again(len(leaves))
    order = ("regressed", "refuted", "inconclusive", "holds")
    worst = min(leaves, key=lambda leaf: order.index(leaf._finding.outcome))
    whole = Verdict(worst._finding, worst._log)
    whole._members = leaves
    return whole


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
