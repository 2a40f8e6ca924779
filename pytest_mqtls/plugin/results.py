"""What one test adds to pytest's report. It travels from xdist's workers as plain data."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pytest

from pytest_mqtls.store.history import Entry
from pytest_mqtls.store.summary import Battery, Undecided


class Collected(NamedTuple):
    """A test that uses the rig."""

    file: str
    on_device: bool
    """The test runs on a device, rather than on Linux hosts."""
    deselected: bool = False


@dataclass(frozen=True)
class Measured:
    test: str
    status: str = ""
    """`inconclusive`, `missing part`, `not compared` or `rig fault`; empty where pytest's outcome says it."""
    message: str = ""
    gate: bool = False
    decides: bool = True
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    cause: str = ""
    """As in the summary's `undecided`."""
    rig: str = ""
    """Empty if no rig had been opened."""
    parts: dict[str, dict[str, str]] = field(default_factory=dict)
    rig_seconds: float = 0.0
    out_of_time: bool = False
    spoiled: bool = False
    tonight: dict[str, Entry] = field(default_factory=dict)
    batteries: list[Battery] = field(default_factory=list)
    timings: list[dict[str, Any]] = field(default_factory=list)
    """The times that are passed on to pytest-benchmark."""

    def undecided(self) -> Undecided:
        record = Undecided(test=self.test, status=self.status or "failed", message=self.message)
        if self.cause:
            record["cause"] = self.cause
        return record

    def attach_to(self, report: pytest.TestReport) -> None:
        vars(report)["mqtls"] = json.loads(json.dumps(asdict(self)))


def measured_in(report: pytest.TestReport) -> Measured | None:
    found = getattr(report, "mqtls", None)
    return Measured(**found) if found else None
