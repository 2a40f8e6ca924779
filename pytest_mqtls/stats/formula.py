"""Formulas over the metrics of one or more arms."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.cell import Cell, Real
from pytest_mqtls.stats.metrics.base import Metric

_OPERATORS: dict[str, Callable[[Real, Real], Real]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_NAMED = {"W*s": "J", "s*W": "J", "J/s": "W", "J/W": "s", "B/s/W": "B/J"}


@dataclass(frozen=True)
class Term:
    name: str
    metric: Metric
    arm: Hashable

    def __str__(self) -> str:
        parameters = f"[{self.metric.parameters}]" if self.metric.parameters else ""
        return f"{self.name}{parameters}({self.arm})"


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Formula"
    right: "Formula"

    def __post_init__(self) -> None:
        measured = not isinstance(self.left, float) and not isinstance(self.right, float)
        if self.symbol in "+-" and measured and unit(self.left) != unit(self.right):
            raise BadInput(f"the units differ in {self}: {unit(self.left)!r} and {unit(self.right)!r}")

    def __str__(self) -> str:
        sides = (
            f"({side})" if isinstance(side, Operation) else str(side) for side in (self.left, self.right)
        )
        return f" {self.symbol} ".join(sides)


Formula: TypeAlias = Term | Operation | float


def evaluate(formula: Formula, cells: Mapping[Hashable, Cell]) -> Real:
    if isinstance(formula, Term):
        return formula.metric.compute(cells[formula.arm])
    if isinstance(formula, Operation):
        return _OPERATORS[formula.symbol](evaluate(formula.left, cells), evaluate(formula.right, cells))
    return formula


def terms(formula: Formula) -> Iterator[Term]:
    if isinstance(formula, Term):
        yield formula
    elif isinstance(formula, Operation):
        yield from terms(formula.left)
        yield from terms(formula.right)


def divisors(formula: Formula) -> Iterator[Term | Operation]:
    if isinstance(formula, Operation):
        yield from divisors(formula.left)
        if formula.symbol == "/" and not isinstance(formula.right, float):
            yield formula.right
        else:
            yield from divisors(formula.right)


def substitute(formula: Formula, change: Callable[[Term], Term]) -> Formula:
    if isinstance(formula, Operation):
        return Operation(formula.symbol, substitute(formula.left, change), substitute(formula.right, change))
    return change(formula) if isinstance(formula, Term) else formula


def phrase(formula: Formula, predicate: str) -> str:
    """A sentence about the formula, in which what its arms have in common is said once."""
    names = [str(term.arm).split() for term in terms(formula)]
    shared = [word for word in names[0] if all(word in name for name in names)]

    def shortened(term: Term) -> Term:
        return Term(term.name, term.metric, " ".join(w for w in str(term.arm).split() if w not in shared))

    sentence = f"{str(substitute(formula, shortened)).replace('()', '')} {predicate}"
    return f"{sentence}, for {' '.join(shared)}" if shared else sentence


def has_difference(formula: Formula) -> bool:
    if isinstance(formula, Operation):
        return formula.symbol == "-" or has_difference(formula.left) or has_difference(formula.right)
    return isinstance(formula, float) and formula < 0


def is_positive(formula: Formula) -> bool:
    """Only then do a logarithm, and a ratio in place of a difference, make sense."""
    return not has_difference(formula) and not any(term.metric.can_be_zero for term in terms(formula))


def directions(formula: Formula) -> set[bool]:
    """For each term of a formula with no difference: is the formula larger when that term is better?"""
    if isinstance(formula, Operation):
        return directions(formula.left) | {
            one != (formula.symbol == "/") for one in directions(formula.right)
        }
    return {formula.metric.larger_is_better} if isinstance(formula, Term) else set()


def unit(formula: Formula) -> str:
    if not isinstance(formula, Operation):
        return formula.metric.unit if isinstance(formula, Term) else ""
    left, right = unit(formula.left), unit(formula.right)
    if formula.symbol in "+-" or not right:
        return left or right
    if formula.symbol == "*":
        written = f"{left}*{right}" if left else right
    else:
        written = "" if left == right else f"{left or 1}/{f'({right})' if '/' in right else right}"
    return _NAMED.get(written, written)
