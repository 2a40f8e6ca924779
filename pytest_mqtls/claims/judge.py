"""Decides what a relation asks: a claim by measuring, a regression by the gate."""

from dataclasses import replace
from typing import Protocol

from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.stats.formula import Formula
from pytest_mqtls.stats.published import published_beside
from pytest_mqtls.stats.verdicts import Claim, Finding


class RegressionGate(Protocol):
    def decide(self, formula: Formula, detect: float, larger_is_better: bool | None) -> Finding: ...


class Judge:
    def __init__(self, loop: Loop, gate: RegressionGate) -> None:
        self.loop = loop
        self._gate = gate

    def decide(self, claim: Claim) -> Finding:
        with self.loop.journal.noting_faults():
            return self._confirmed(claim)

    def compare(self, formula: Formula, detect: float, larger_is_better: bool | None) -> Finding:
        with self.loop.journal.noting_faults():
            return self._gate.decide(formula, detect, larger_is_better)

    def _confirmed(self, claim: Claim) -> Finding:
        """A refutation stands only if fresh trials repeat it."""
        decision = self.loop.decide(claim)
        finding = first = decision.finding
        if first.outcome == "refuted":
            decision = self.loop.decide(claim, "confirm")
            finding = decision.finding
            if finding.outcome == "refuted":
                note = f"these are fresh trials; the first gave {first.estimate}"
                finding = replace(finding, notes=(note,))
            elif decision.out_of_time:
                note = "refuted once, but the budget ran out before fresh trials could confirm that"
                finding = replace(first, outcome="inconclusive", notes=(note,))
            else:
                note = f"refuted at first, by {first.estimate}, but these fresh trials did not repeat that"
                finding = replace(finding, outcome="inconclusive", notes=(note, *finding.notes))
        published = published_beside(claim.formula, decision.sample)
        return replace(finding, above=claim.above, below=claim.below, as_published=tuple(published))
