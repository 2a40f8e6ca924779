"""An arm is one side of a comparison: a workload on a build."""

from dataclasses import dataclass
from typing import TypeAlias

from pytest_mqtls.roles import Build
from pytest_mqtls.stats.formula import Formula, Term, terms
from pytest_mqtls.trials import Trial
from pytest_mqtls.workloads.base import Workload

BASE, CANDIDATE = "base", "candidate"
GATE_STREAM = "gate"
"""Starts the name of each series of trials that compares the two."""


@dataclass(frozen=True)
class Arm:
    workload: Workload
    build: Build
    build_name: str = ""
    """`BASE` or `CANDIDATE` in a gate. Arms that differ only in this share seeds, but not trials."""

    def __str__(self) -> str:
        return str(self.workload)


Sample: TypeAlias = dict[Arm, list[Trial]]


def arm_of(term: Term) -> Arm:
    assert isinstance(term.arm, Arm)
    return term.arm


def arms_of(formula: Formula) -> list[Arm]:
    return list(dict.fromkeys(map(arm_of, terms(formula))))
