"""Verdicts, gathered by the test function that asked for them, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_mqtls.report import scale, wording
from pytest_mqtls.report.wording import Record


@dataclass(frozen=True)
class Claim:
    id: str
    title: str
    verdicts: Sequence[Record]
    scale: scale.Scale
    """One for all its verdicts, so that they can be compared."""

    @property
    def outcome(self) -> str:
        return next(iter(tally(self.verdicts)))


def tally(verdicts: Iterable[Record]) -> dict[str, int]:
    counts = Counter(map(wording.outcome, verdicts))
    return {outcome: counts[outcome] for outcome in wording.OUTCOMES if counts[outcome]}


def claims(verdicts: Iterable[Record]) -> list[Claim]:
    groups: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for verdict in verdicts:
        function = str(verdict["test"] or "").partition("[")[0]
        groups[verdict["claim"] or "", function or verdict["statement"], verdict["unit"]].append(verdict)
    found = []
    for (claim, name, unit), group in groups.items():
        figures = [verdict[key] for verdict in group for key in ("value", "low", "high", "above", "below")]
        title = name.rpartition("::")[2].removeprefix("test_").replace("_", " ") if group[0]["test"] else name
        group.sort(key=lambda verdict: wording.OUTCOMES.index(wording.outcome(verdict)))
        found.append(Claim(claim, _sentence(title), group, scale.around(figures, ratios=not unit)))
    return sorted(found, key=lambda claim: wording.OUTCOMES.index(claim.outcome))


def _sentence(title: str) -> str:
    """Python's names are in lower case; these words are not."""
    spelt = {
        word.lower(): word for word in ("TLS", "QoS", "RSA", "ECDSA", "ECDHE", "ECC", "MQTT", "HTTP", "HTTPS")
    }
    said = " ".join(spelt.get(word, word) for word in title.split(" "))
    return said if "(" in said else said[:1].upper() + said[1:]
