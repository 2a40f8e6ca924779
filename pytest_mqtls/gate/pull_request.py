"""The gate of a pull request: the candidate against the base that was named."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pytest_mqtls.gate import base_build
from pytest_mqtls.gate.allowance import allowances
from pytest_mqtls.gate.base_build import Base
from pytest_mqtls.gate.comparison import Comparison
from pytest_mqtls.stats.formula import terms
from pytest_mqtls.stats.gate import Regression
from pytest_mqtls.stats.verdicts import Finding
from pytest_mqtls.store.acceptances import FOLDER, Acceptance, added_since, fingerprints, read_acceptances
from pytest_mqtls.system import git


@dataclass
class PullRequest:
    comparison: Comparison
    against: str
    scratch: Path

    def decide(self, rule: Regression) -> Finding:
        limits = allowances(self._added.values(), rule.formula)
        finding = self.comparison.decide(replace(rule, allowed=max(limits, default=0.0)), self._base).finding
        if finding.outcome != "regressed":
            return finding
        names = {term.name for term in terms(rule.formula)}
        misses = [
            f"no workload here has {limit.workload!r} in its name, so {FOLDER}/{file} does not count"
            for file, one in self._added.items()
            for limit in one.limits
            if limit.metric in names and not allowances([one], rule.formula)
        ]
        return replace(finding, notes=(*finding.notes, *misses))

    @cached_property
    def _base(self) -> Base:
        return base_build.resolve(self.against, self.comparison.candidate, self.scratch)

    @cached_property
    def _added(self) -> dict[str, Acceptance]:
        """An acceptance counts against the base that it was written for, until that base holds it."""
        project, base = self.comparison.candidate.project, self._base
        acceptances = read_acceptances(project)
        if base.commit is None:
            name = base_build.identify(base.name, project) if acceptances else ""
            return {file: one for file, one in acceptances.items() if one.base == name}
        merged = fingerprints(read_acceptances(base.build.project))
        # The base may have deleted one that this branch still has from it.
        fork = git.ask(project, "merge-base", base.commit, "HEAD") or base.commit
        return {
            file: one
            for file, one in added_since(merged, acceptances).items()
            if git.find(project, f"{fork}:./{FOLDER}/{file}") is None
            and git.is_ancestor(project, one.base, base.commit)
        }
