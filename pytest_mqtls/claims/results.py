"""What measuring gives, as plain values for the plugin and the reports."""

from dataclasses import dataclass, field

from pytest_mqtls.claims.arms import Sample
from pytest_mqtls.stats.verdicts import Finding
from pytest_mqtls.store.history import Entry


@dataclass(frozen=True)
class Decision:
    finding: Finding
    sample: Sample = field(default_factory=dict)
    """The trials of the last look."""
    out_of_time: bool = False
    """The budget stopped it."""


@dataclass
class Answer:
    """One verdict, and what the test has done with it."""

    finding: Finding
    examined: bool = False
    combined: bool = False
    """It only sums up other answers, as that of `all_of` does."""


@dataclass
class Results:
    """Of one test or, without pytest, of a whole run."""

    answers: list[Answer] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    tonight: dict[str, Entry] = field(default_factory=dict)
    """What a nightly gate adds to the history."""
    rig_seconds: float = 0.0
    out_of_time: bool = False
    spoiled: bool = False
    """A fault has cast doubt on the trials that came before it."""

    @property
    def shown(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.combined]


class Journal:
    """Gathers results until somebody takes them, since a test may raise before it returns any."""

    def __init__(self) -> None:
        self.current = Results()

    def take(self) -> Results:
        taken, self.current = self.current, Results()
        return taken
