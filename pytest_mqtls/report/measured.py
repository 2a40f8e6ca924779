"""A run's trials by workload, and the families of workloads that one figure can compare."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_mqtls.report.wording import Record
from pytest_mqtls.stats.describe import by_workload, describe
from pytest_mqtls.trials import Trial


@dataclass
class Measured:
    name: str
    trials: Sequence[Trial]

    @property
    def workload(self) -> Record:
        return self.trials[0].workload

    @property
    def transport(self) -> str:
        return str(self.workload.get("suite") or self.workload.get("tls") or "plain")

    @cached_property
    def figures(self) -> dict[str, Record]:
        return {name: found.record() for name, found in describe(self.trials).items()}


def measured(trials: Iterable[Trial]) -> list[Measured]:
    """A name that the run holds twice also says its rig, or its build."""
    groups = by_workload(trials)
    copies = Counter((group[0].name, group[0].rig) for group in groups)
    rigs = Counter(name for name, _ in copies)
    found = []
    for group in groups:
        first = group[0]
        words = [first.name or str(first.workload["kind"])]
        words += [f"rig={first.rig}"] * (rigs[first.name] > 1)
        words += [f"build={first.firmware[:8]}"] * (copies[first.name, first.rig] > 1)
        found.append(Measured(" ".join(words), group))
    return found


def of_kind(everything: Iterable[Measured], *kinds: str) -> list[Measured]:
    return [one for one in everything if one.workload["kind"] in kinds]


def families(everything: Iterable[Measured], *varying: str) -> list[list[Measured]]:
    """Workloads of one rig and build that differ in these fields alone. Plain ones come first."""
    found: dict[tuple[str, str, str], list[Measured]] = defaultdict(list)
    for one in everything:
        rest = {field: value for field, value in one.workload.items() if field not in varying}
        found[one.trials[0].rig, one.trials[0].firmware, json.dumps(rest, sort_keys=True)].append(one)
    return [
        sorted(family, key=lambda one: (one.transport != "plain", "ecdhe" in one.transport, one.transport))
        for family in found.values()
    ]


def in_common(family: Sequence[Measured]) -> str:
    names = [one.name.split() for one in family]
    return " ".join(word for word in names[0] if all(word in name for name in names))
