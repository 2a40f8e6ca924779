"""The regression gate: against a base build for a pull request, against the history at night."""

import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_mqtls.claims.loop import Arm, Loop, OutOfTime, arms_of
from pytest_mqtls.errors import BadInput, FirmwareFailure, NeverConnected, NotCompared
from pytest_mqtls.gate import base_build
from pytest_mqtls.gate.base_build import Base
from pytest_mqtls.gate.reference import Past, Reference
from pytest_mqtls.roles import Build
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.formula import (
    Formula,
    Operation,
    Term,
    directions,
    has_difference,
    phrase,
    substitute,
    terms,
)
from pytest_mqtls.stats.gate import Regression, confirmation_alpha, screen
from pytest_mqtls.stats.verdicts import Finding
from pytest_mqtls.store.acceptances import FOLDER, Acceptance, read_acceptances
from pytest_mqtls.store.history import Entry, kept_build, read_nights
from pytest_mqtls.system import git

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

    def decide(self, formula: Formula, detect: float, larger_is_better: bool | None) -> Finding:
        if any(arm.workload.kind not in ("scenario", "product") for arm in arms_of(formula)):
            raise BadInput(
                "a gate compares two builds, which only a Scenario or a Product has; assert a bound instead"
            )
        if has_difference(formula):
            raise BadInput(
                f"a gate works in percent, which a difference does not have; gate a ratio, not {formula}"
            )
        ways = directions(formula) if larger_is_better is None else {larger_is_better}
        if len(ways) > 1:
            raise BadInput(
                f"the metrics in {formula} do not say which way is worse: "
                "write not_regressed(larger_is_better=True), or False"
            )
        rule = Regression(formula, "", detect, ways.pop())
        if self.against is not None:
            return self._pull_request(rule)
        if self.history is not None:
            return self._night(rule, self.history)
        raise NotCompared("nothing to compare with: pass --mqtls-against origin/main, or --mqtls-history DIR")

    @cached_property
    def acceptances(self) -> dict[str, Acceptance]:
        return read_acceptances(self.candidate.project)

    @cached_property
    def _base(self) -> Base:
        return base_build.resolve(str(self.against), self.candidate, self.scratch)

    @cached_property
    def _past(self) -> Past:
        return Past(read_nights(self.history, self.loop.rig) if self.history else [])

    def _pull_request(self, rule: Regression) -> Finding:
        added = self._added_since(self._base)
        finding = self._compare(
            replace(rule, allowed=max(self._limits(rule.formula, added), default=0.0)), self._base
        )
        names = {term.name for term in terms(rule.formula)}
        misses = [
            f"{FOLDER}/{file} does not count: no workload here has {one.workload!r} in its name"
            for file, one in self.acceptances.items()
            if file in added and one.metric in names and not _covers(one, rule.formula)
        ]
        return (
            replace(finding, notes=(*finding.notes, *misses)) if finding.outcome == "regressed" else finding
        )

    def _compare(self, rule: Regression, base: Base) -> Finding:
        """The rule's formula is still the figure of one build."""
        formula, arms = rule.formula, arms_of(rule.formula)
        if base.lacks_firmware and any(arm.workload.kind == "scenario" for arm in arms):
            raise BadInput(f"no firmware to compare with: {base.lacks_firmware}")
        old, new = _on(formula, self._build_of(base), "base"), _on(formula, self.candidate, "candidate")
        paired = all(self.loop.plan(arm).repeatable for arm in arms)
        rule = replace(_against(rule, base.name), formula=Operation("/", new, old), paired=paired)
        lossy = any(getattr(arm.workload, "loss", 0) for arm in arms)
        try:
            finding = self.loop.decide(rule, "gate", half_looks=not lossy)
        except (NeverConnected, FirmwareFailure) as fault:
            with suppress(OutOfTime):
                self._blame(fault, base, old, new)
            raise
        sample = self.loop.last_sample
        if not sample:
            return finding
        before, after = (estimate(side, {arm: sample[arm] for arm in arms_of(side)}) for side in (old, new))
        if before.value < 0 or before.value == after.value == 0:
            raise BadInput(
                f"a gate works in percent, which has no meaning where the base has {formula} = "
                f"{before.value:.4g}; assert a bound instead, such as .less_than(...)"
            )
        return replace(
            finding, details={**finding.details, "base": before.record(), "candidate": after.record()}
        )

    def _build_of(self, base: Base) -> Build:
        return replace(base.build, checkout=self.candidate.project) if base.commit else base.build

    def _try(self, formula: Formula) -> None:
        self.loop.sample(dict.fromkeys(arms_of(formula), 1), "blame", exact=True)

    def _blame(self, fault: Exception, base: Base, old: Formula, new: Formula) -> None:
        """If one build works on this very rig, the other is at fault and the rig is not."""
        if self.loop.last_arm in arms_of(old):
            self._try(new)
            raise FirmwareFailure(
                f"the base, {base.name}, is broken, though this build works: {fault}\n"
                "Compare with the last revision that worked"
            ) from None
        if isinstance(fault, NeverConnected):
            self._try(old)
            does = "works" if any(arm.workload.kind == "product" for arm in arms_of(old)) else "connects"
            raise FirmwareFailure(f"{fault}. The base build {does} on the same rig") from None

    def _night(self, rule: Regression, history: Path) -> Finding:
        formula = rule.formula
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
        fresh = [name for name in self.acceptances if name not in reference.night["acceptances"]]
        accepting = any(_covers(self.acceptances[name], formula) for name in fresh)
        if (reference.borrowed or accepting) and (why := self._cannot_run(reference, history, formula)):
            self._record(key, entry)
            raise NotCompared(f"{formula} = {found} is recorded as its baseline, since {why}")
        finding = (
            None if accepting else screen(_against(rule, "its history"), (found.value, u), reference.values)
        )
        if finding is None:
            alpha, refusals = confirmation_alpha(self._past.metrics), self.loop.refusals
            # Each came with a change of its own, so they compound.
            allowed = math.prod(1 + limit for limit in self._limits(formula, fresh)) - 1
            rule = replace(rule, alpha=alpha, allowed=allowed)
            try:
                base = self._accepted_build(reference, history, formula)
            except BadInput as error:
                raise BadInput(
                    f"{error}. If it is gone for good, `mqtls accept` moves the reference"
                ) from None
            finding = self._compare(rule, base)
            if self.loop.refusals > refusals:
                raise NotCompared(f"{_PUT_OFF}. Unconfirmed, {formula} = {found}")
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
        """Why the accepted build is no base for this formula, if it is none. Tonight's has just worked."""
        try:
            base = self._accepted_build(reference, history, formula)
            if base.lacks_firmware and any(arm.workload.kind == "scenario" for arm in arms_of(formula)):
                return base.lacks_firmware
            self._try(_on(formula, self._build_of(base), "base"))
        except OutOfTime:
            raise NotCompared(_PUT_OFF) from None
        except (BadInput, FirmwareFailure, NeverConnected) as error:
            return f"the accepted build cannot run it: {error}"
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
            project = base_build.from_git(night["commit"], self.candidate, self.scratch).build.project
        return Base(
            name, Build(firmware, project), night["commit"], "" if firmware else f"{name} was not kept"
        )

    def _added_since(self, base: Base) -> list[str]:
        """An acceptance counts against the base that it was written for, until that base holds it."""
        if base.commit is None:
            name = base_build.identify(base.name, self.candidate.project) if self.acceptances else ""
            return [file for file, acceptance in self.acceptances.items() if acceptance.base == name]
        project, merged = self.candidate.project, read_acceptances(base.build.project)
        # The base may have deleted one that this branch still has from it.
        fork = git.ask(project, "merge-base", base.commit, "HEAD") or base.commit
        return [
            file
            for file, acceptance in self.acceptances.items()
            if file not in merged
            and git.find(project, f"{fork}:./{FOLDER}/{file}") is None
            and git.is_ancestor(project, acceptance.base, base.commit)
        ]

    def _limits(self, formula: Formula, files: Collection[str]) -> list[float]:
        return [self.acceptances[file].up_to for file in files if _covers(self.acceptances[file], formula)]


def _against(rule: Regression, base_name: str) -> Regression:
    return replace(rule, statement=phrase(rule.formula, f"not {rule.detect * 100:g}% worse than {base_name}"))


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
