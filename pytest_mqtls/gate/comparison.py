"""Measures a base build against the candidate, and says whose fault it is if one cannot run."""

from contextlib import suppress
from dataclasses import dataclass, replace

from pytest_mqtls.claims.arms import BASE, CANDIDATE, Arm, arm_of, arms_of
from pytest_mqtls.claims.loop import Loop, OutOfTime
from pytest_mqtls.claims.results import Decision
from pytest_mqtls.errors import BadInput, FirmwareFailure, MqtlsError, NeverConnected
from pytest_mqtls.gate.base_build import Base
from pytest_mqtls.roles import Build
from pytest_mqtls.runners.table import RUNNERS, RunnerKind
from pytest_mqtls.stats.estimate import estimate
from pytest_mqtls.stats.formula import Formula, Operation, phrase, substitute, terms
from pytest_mqtls.stats.gate import Regression
from pytest_mqtls.store.acceptances import Acceptance


@dataclass(frozen=True)
class Comparison:
    loop: Loop
    candidate: Build

    def decide(self, rule: Regression, base: Base) -> Decision:
        """The rule's formula is still the figure of one build."""
        formula, arms = rule.formula, arms_of(rule.formula)
        if why := lacking(base, formula):
            raise BadInput(f"no firmware to compare with: {why}")
        old, new = self.on_base(formula, base), _on(formula, self.candidate, CANDIDATE)
        paired = all(self.loop.plan(arm).repeatable for arm in arms)
        rule = replace(against(rule, base.name), formula=Operation("/", new, old), paired=paired)
        lossy = any(arm.workload.lossy for arm in arms)
        try:
            decision = self.loop.decide(rule, "gate", half_looks=not lossy)
        except (NeverConnected, FirmwareFailure) as fault:
            with suppress(OutOfTime):
                self._blame(fault, base, old, new)
            raise
        if not decision.sample:
            return decision
        before, after = (
            estimate(one, {arm: decision.sample[arm] for arm in arms_of(one)}) for one in (old, new)
        )
        if before.value < 0 or before.value == after.value == 0:
            raise BadInput(
                f"a gate works in percent, which has no meaning where the base has {formula} = "
                f"{before.value:.4g}; assert a bound instead, such as .less_than(...)"
            )
        return replace(decision, finding=replace(decision.finding, base=before, candidate=after))

    def on_base(self, formula: Formula, base: Base) -> Formula:
        build = replace(base.build, checkout=self.candidate.project) if base.commit else base.build
        return _on(formula, build, BASE)

    def try_once(self, formula: Formula) -> None:
        self.loop.sample(dict.fromkeys(arms_of(formula), 1), "blame", exact=True)

    def _blame(self, fault: MqtlsError, base: Base, old: Formula, new: Formula) -> None:
        """If one build works on this very rig, the other is at fault and the rig is not."""
        if fault.build_name == BASE:
            self.try_once(new)
            raise FirmwareFailure(
                f"the base, {base.name}, is broken, though this build works: {fault}\n"
                "Compare with the last revision that worked"
            ) from None
        if isinstance(fault, NeverConnected):
            self.try_once(old)
            does = "works" if any(runner.builds_project for runner in runners_of(old)) else "connects"
            raise FirmwareFailure(f"{fault}. The base build {does} on the same rig") from None


def runners_of(formula: Formula) -> list[RunnerKind]:
    return [RUNNERS[arm.workload.kind] for arm in arms_of(formula)]


def lacking(base: Base, formula: Formula) -> str:
    """Why this is no base for the formula, if it is none."""
    return base.lacks_firmware if any(runner.runs_firmware for runner in runners_of(formula)) else ""


def against(rule: Regression, base_name: str) -> Regression:
    return replace(rule, statement=phrase(rule.formula, f"not {rule.detect * 100:g}% worse than {base_name}"))


def covers(acceptance: Acceptance, formula: Formula) -> bool:
    return any(
        term.name == acceptance.metric and acceptance.workload in str(term.arm) for term in terms(formula)
    )


def _on(formula: Formula, build: Build, build_name: str) -> Formula:
    return substitute(formula, lambda term: replace(term, arm=Arm(arm_of(term).workload, build, build_name)))
