"""How much worse the accepted regressions let a formula get."""

import math
from collections.abc import Iterable

from pytest_mqtls.stats.formula import Formula, terms
from pytest_mqtls.store.acceptances import Acceptance, Limit


def covers(limit: Limit, formula: Formula) -> bool:
    return any(term.name == limit.metric and limit.workload in str(term.arm) for term in terms(formula))


def allowances(acceptances: Iterable[Acceptance], formula: Formula) -> list[float]:
    """One for each acceptance that covers the formula: the largest of its limits that do."""
    covering = ([limit.up_to for limit in one.limits if covers(limit, formula)] for one in acceptances)
    return [max(limits) for limits in covering if limits]


def compounded(limits: Iterable[float]) -> float:
    """Of acceptances that each came with a change of their own."""
    return math.prod(1 + limit for limit in limits) - 1
