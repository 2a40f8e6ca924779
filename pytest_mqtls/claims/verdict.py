"""The verdict that a test asserts."""

from collections.abc import Callable, Iterable, Sequence

from pytest_mqtls.claims.results import Answer, Journal
from pytest_mqtls.errors import BadInput, Inconclusive
from pytest_mqtls.stats.verdicts import Finding, Outcome

_WORST_FIRST = ("regressed", "refuted", "inconclusive", "holds")


class Verdict:
    """True if it holds, false if it is refuted or regressed. Otherwise `bool` raises `Inconclusive`."""

    def __init__(
        self,
        finding: Finding,
        journal: Journal,
        again: Callable[[int], Finding] | None = None,
        members: Sequence["Verdict"] = (),
    ) -> None:
        """`again` decides it anew, as one among so many claims that must all hold."""
        self._answer = Answer(finding, combined=bool(members))
        self._journal = journal
        self._again = again
        self._members = members
        journal.current.answers.append(self._answer)

    @property
    def _finding(self) -> Finding:
        return self._answer.finding

    @property
    def outcome(self) -> Outcome:
        self._answer.examined = True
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


def all_of(*verdicts: Verdict | Iterable[Verdict]) -> Verdict:
    """Holds if every one does. One that is refuted outweighs any that are inconclusive."""
    members = [one for given in verdicts for one in ([given] if isinstance(given, Verdict) else given)]
    if not members or not all(isinstance(member, Verdict) for member in members):
        raise BadInput("all_of needs one verdict or more, and nothing else")
    leaves = [leaf for member in members for leaf in member._members or [member]]
    for member in [*members, *leaves]:
        member._answer.examined = True
    for leaf in leaves:
        if leaf._finding.outcome == "refuted" and leaf._again and len(leaves) > 1:
            leaf._answer.finding = leaf._again(len(leaves))
    worst = min(leaves, key=lambda leaf: _WORST_FIRST.index(leaf._finding.outcome))
    return Verdict(worst._finding, worst._journal, members=leaves)
