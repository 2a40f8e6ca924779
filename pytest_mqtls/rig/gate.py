"""The regression gate: against a base build for a pull request, against the history at night."""

import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_mqtls.errors import BadInput, FirmwareFailure, NeverConnected, NotCompared
from pytest_mqtls.rig import bases
from pytest_mqtls.rig.bases import Base
from pytest_mqtls.rig.loop import Arm, Loop, OutOfTime, arms_of
from pytest_mqtls.rig.nightly import Past, Reference
from pytest_mqtls.rig.roles import Build
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.formula import Formula, Operation, Term, has_difference, phrase, substitute, terms
from pytest_mqtls.stats.gate import PULL_REQUEST_ALPHA, Regression, confirmation_alpha, screen
from pytest_mqtls.stats.verdicts import Finding
from pytest_mqtls.store.acceptances import Acceptance, read_acceptances
from pytest_mqtls.store.history import Entry, kept_build, read_nights
from pytest_mqtls.store.runs import git

_PUT_OFF = "put off: tonight's budget is spent, so it goes first tomorrow"


@dataclass
class Gate:
    loop: Loop
    candidate: Build
    scratch: Path
    identity: Callable[[], Mapping[str, Mapping[str, str]]]
    against: str | None = None
    history: Path | None = None
    tonight: dict[str, Entry] = field(default_factory=dict, init=False)

    def decide(self, formula: Formula, detect: float) -> Finding:
        if any(arm.workload.kind not in ("scenario", "product") for arm in arms_of(formula)):
            raise BadInput(
                "a gate compares two builds, which only a Scenario or a Product has; assert a bound instead"
            )
        if has_difference(formula):
            raise BadInput(
                f"a gate works in percent, which a difference does not have; gate a ratio, not {formula}"
            )
        if self.against is not None:
            base = self._base
            return self._compare(
                formula, detect, base, self._allowed(formula, self._added_since(base)), PULL_REQUEST_ALPHA
            )
        if self.history is not None:
            return self._night(formula, detect, self.history)
        raise NotCompared("nothing to compare with: pass --mqtls-against origin/main, or --mqtls-history DIR")

    @cached_property
    def acceptances(self) -> dict[str, Acceptance]:
        return read_acceptances(self.candidate.project)

    @cached_property
    def _base(self) -> Base:
        return bases.resolve(str(self.against), self.candidate, self.scratch)

    @cached_property
    def _past(self) -> Past:
        return Past(read_nights(self.history, self.loop.rig) if self.history else [])

    def _compare(self, formula: Formula, detect: float, base: Base, allowed: float, alpha: float) -> Finding:
        arms = arms_of(formula)
        if base.lacks_firmware and any(arm.workload.kind == "scenario" for arm in arms):
            raise BadInput(f"no firmware to compare with: {base.lacks_firmware}")
        old, new = _on(formula, self._build_of(base), "base"), _on(formula, self.candidate, "candidate")
        rule = replace(_rule(formula, base.name, detect, allowed), formula=Operation("/", new, old))
        rule.alpha, rule.paired = alpha, all(self.loop.plan(arm).repeatable for arm in arms)
        lossy = any(getattr(arm.workload, "loss", 0) for arm in arms)
        try:
            finding = self.loop.decide(rule, "gate", half_looks=not lossy)
        except NeverConnected as fault:
            self._blame(fault, arms_of(old))
            raise
        sample = self.loop.last_sample
        if not sample:
            return finding
        sides = {
            name: estimate(side, {arm: sample[arm] for arm in arms_of(side)})
            for name, side in (("base", old), ("candidate", new))
        }
        return replace(
            finding, details={**finding.details, **{name: one.record() for name, one in sides.items()}}
        )

    def _build_of(self, base: Base) -> Build:
        return replace(base.build, checkout=self.candidate.project) if base.commit else base.build

    def _try(self, arms: list[Arm]) -> None:
        self.loop.sample(dict.fromkeys(arms, 1), "blame", exact=True)

    def _blame(self, fault: NeverConnected, base_arms: list[Arm]) -> None:
        """If the base connects on this very rig, the rig is not at fault."""
        try:
            self._try(base_arms)
        except OutOfTime:
            return
        does = "works" if any(arm.workload.kind == "product" for arm in base_arms) else "connects"
        raise FirmwareFailure(f"{fault}. The base build {does} on the same rig") from None

    def _night(self, formula: Formula, detect: float, history: Path) -> Finding:
        key, found = _key(formula), self._measure_tonight(formula)
        segment = self._segment()
        reference = self._past.reference(key, segment)
        sampling = math.hypot(*(part for label, part in found.budget if not label.startswith("meter")))
        u = sampling / found.value if found.value > 0 else 0.0
        entry = Entry(
            name=str(formula), value=found.value, u=u, unit=found.unit, modelled=found.modelled,
            status="reference", segment=segment,
        )  # fmt: skip
        if reference is None:
            self._record(key, entry)
            raise NotCompared(f"first night on this rig: {formula} = {found} is recorded as the baseline")
        if reference.borrowed and (why := self._cannot_run(reference, history, formula)):
            self._record(key, entry)
            raise NotCompared(f"{formula} is new, and {found} is recorded as its baseline, since {why}")
        fresh = [name for name in self.acceptances if name not in reference.night["acceptances"]]
        accepting = any(_covers(self.acceptances[name], formula) for name in fresh)
        rule = _rule(formula, "its history", detect, 0.0)
        finding = None if accepting else screen(rule, (found.value, u), reference.values)
        if finding is None:
            alpha = confirmation_alpha(self._past.metrics)
            base = self._accepted_build(reference, history, formula)
            refusals = self.loop.refusals
            finding = self._compare(formula, detect, base, self._allowed(formula, fresh), alpha)
            if self.loop.refusals > refusals:
                raise NotCompared(_PUT_OFF)
        else:
            finding = replace(
                finding, estimate=replace(finding.estimate, trials=found.trials, modelled=found.modelled)
            )
        if finding.outcome != "holds":
            entry["status"] = "regressed" if finding.outcome == "regressed" else "inconclusive"
        elif not accepting:
            entry["status"] = "holds"
        self._record(key, entry)
        return finding

    def _cannot_run(self, reference: Reference, history: Path, formula: Formula) -> str:
        """Why the accepted build is no base for a workload that is newer than it, if it is none."""
        night, kinds = reference.night, {arm.workload.kind for arm in arms_of(formula)}
        if ("scenario" in kinds and not night["firmware"]) or ("product" in kinds and not night["commit"]):
            return "the history holds no build that runs it"
        base = self._accepted_build(reference, history, formula)
        try:
            self._try(arms_of(_on(formula, self._build_of(base), "base")))
        except OutOfTime:
            raise NotCompared(_PUT_OFF) from None
        except (BadInput, FirmwareFailure, NeverConnected) as error:  # tonight's build has just worked
            return f"{base.name} cannot run it: {error}"
        return ""

    def _record(self, key: str, entry: Entry) -> None:
        if math.isfinite(entry["value"]) and math.isfinite(entry["u"]):
            self.tonight[key] = entry

    def _measure_tonight(self, formula: Formula) -> Estimate:
        """A fixed count, since a value from a run that stopped early is biased."""
        self.loop.require_meter(formula)
        plans = {arm: self.loop.plan(arm) for arm in arms_of(formula)}
        counts = {
            arm: self.loop.fixed_trials or plan.look * (plan.looks if getattr(arm.workload, "loss", 0) else 2)
            for arm, plan in plans.items()
        }
        try:
            return estimate(formula, self.loop.sample(counts, "night", exact=True))
        except OutOfTime:
            raise NotCompared(_PUT_OFF) from None

    def _segment(self) -> str:
        parts = {role: found for role, found in self.identity().items() if role != "hosts"}
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]

    def _accepted_build(self, reference: Reference, history: Path, formula: Formula) -> Base:
        night = reference.night
        name = f"the build accepted on {night['time'][:10]}"
        firmware = kept_build(history, night["firmware"]) if night["firmware"] else None
        project = self.candidate.project
        if any(arm.workload.kind == "product" for arm in arms_of(formula)):
            # A user's image may hold secrets, so the history keeps only the commit to build it from.
            if not night["commit"]:
                raise BadInput(f"{name} was not made from a git commit, so it cannot be built again")
            project = bases.from_git(night["commit"], self.candidate, self.scratch).build.project
        return Base(
            name, Build(firmware, project), night["commit"], "" if firmware else f"{name} was not kept"
        )

    def _added_since(self, base: Base) -> list[str]:
        """An acceptance counts against the base that it was written for, until that base holds it."""
        if base.commit is None:
            name = bases.identify(base.name, self.candidate.project) if self.acceptances else ""
            return [file for file, acceptance in self.acceptances.items() if acceptance.base == name]
        merged = read_acceptances(base.build.project)
        return [
            file
            for file, acceptance in self.acceptances.items()
            if file not in merged
            and git(self.candidate.project, "merge-base", "--is-ancestor", "--", acceptance.base, base.commit)
            is not None
        ]

    def _allowed(self, formula: Formula, files: Collection[str]) -> float:
        covering = (self.acceptances[file] for file in files if _covers(self.acceptances[file], formula))
        return math.prod(1 + acceptance.up_to for acceptance in covering) - 1


def _rule(formula: Formula, base_name: str, detect: float, allowed: float) -> Regression:
    better = next(terms(formula)).metric.larger_is_better
    statement = phrase(formula, f"not {detect * 100:g}% worse than {base_name}")
    return Regression(formula, statement, detect, better, allowed=allowed)


def _on(formula: Formula, build: Build, side: str) -> Formula:
    return substitute(formula, lambda term: replace(term, arm=Arm(_arm(term).workload, build, side)))


def _key(formula: Formula) -> str:
    return str(substitute(formula, lambda term: replace(term, arm=_arm(term).workload.key())))


def _covers(acceptance: Acceptance, formula: Formula) -> bool:
    return any(
        term.name == acceptance.metric and acceptance.workload in str(term.arm) for term in terms(formula)
    )


def _arm(term: Term) -> Arm:
    assert isinstance(term.arm, Arm)
    return term.arm
