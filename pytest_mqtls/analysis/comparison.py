"""Two runs, or two tables of samples, judged by the rule for pull requests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pytest_mqtls import units
from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats import metrics
from pytest_mqtls.stats.describe import by_workload, describe
from pytest_mqtls.stats.formula import Operation, Term
from pytest_mqtls.stats.gate import NIGHT_ALPHA, Regression
from pytest_mqtls.stats.metrics import device, product
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.stats.samples import as_trials, mean_of
from pytest_mqtls.stats.verdicts import Finding
from pytest_mqtls.store.ledger import is_run, read_run
from pytest_mqtls.trials import Trial

_GATED: dict[str, Sequence[str]] = {"scenario": device.GATED, "product": product.GATED}
Pair: TypeAlias = tuple[str, Metric, Sequence[Trial], Sequence[Trial]]


@dataclass(frozen=True)
class Comparison:
    findings: dict[str, Finding]
    """B over A, for each metric."""
    notes: list[str]

    @property
    def outcome(self) -> str:
        """The worst of the findings."""
        outcomes = {finding.outcome for finding in self.findings.values()}
        return next(one for one in ("regressed", "inconclusive", "holds") if one in outcomes)


def compare(
    a: Path, b: Path, column: str | None = None, detect: float = 0.1, larger_is_better: bool = False
) -> Comparison:
    if not detect:
        raise BadInput("--detect must be above 0")
    if missing := next((path for path in (a, b) if not path.exists()), None):
        raise BadInput(f"{missing} does not exist")
    if is_run(a) != is_run(b):
        raise BadInput("give two runs or two tables, not one of each")
    notes: list[str] = []
    pairs = list(
        _of_runs(a, b, column, notes) if is_run(a) else _of_tables(a, b, column, larger_is_better, notes)
    )
    if not pairs:
        raise BadInput(f"{a} and {b} have no workload with {column or 'a metric'} in common")
    if not all(trials[0].repeatable for pair in pairs for trials in pair[2:]):
        notes.append("A and B were not interleaved, so whatever drifted between them is in the ratio")
    found: dict[str, Finding] = {}
    for name, metric, old, new in pairs:
        ratio = Operation("/", Term(name, metric, "B"), Term(name, metric, "A"))
        rule = Regression(ratio, name, detect, metric.larger_is_better, alpha=NIGHT_ALPHA / len(pairs))
        found[name] = rule.judge({"A": old, "B": new}, 1, 1)
    return Comparison(found, notes)


def _of_tables(
    a: Path, b: Path, column: str | None, larger_is_better: bool, notes: list[str]
) -> Iterator[Pair]:
    from pytest_mqtls.tables.table import read_column  # its library takes a while to load

    old, new = read_column(a, column), read_column(b, column)
    if old.unit != new.unit:
        raise BadInput(
            f"the units differ: {old.name!r} in {a} and {new.name!r} in {b}; name both in the headings"
        )
    for path, read in ((a, old), (b, new)):
        if len(read.values) > units.MAX_TRIALS:
            raise BadInput(
                f"{path} has over {units.MAX_TRIALS:,} samples, which is the most that compare takes"
            )
        if read.values.mean() <= 0:
            raise BadInput(f"the mean of {read.name!r} in {path} is not above 0, so a ratio has no meaning")
        notes += [f"{path}: {read.missing} missing values left out"] * bool(read.missing)
    metric = mean_of("", old.unit, larger_is_better=larger_is_better).metric
    yield old.name, metric, as_trials(old.values), as_trials(new.values)


def _of_runs(a: Path, b: Path, column: str | None, notes: list[str]) -> Iterator[Pair]:
    old, new = _workloads(a, notes), _workloads(b, notes)
    matched = [(name, old[name], new[name]) for name in old if name in new]
    if not matched and len(old) == len(new) == 1:
        [(first, before)], [(second, after)] = old.items(), new.items()
        matched = [(f"{second} over {first}", before, after)]
    else:
        notes += [
            f"only in {path}: {name}"
            for path, mine, other in ((a, old, new), (b, new, old))
            for name in mine
            if name not in other
        ]
    for workload, before, after in matched:
        kind = before[0].workload["kind"]
        if column:
            metrics.find(kind, column)
        had, has = describe(before), describe(after)
        names = [column] if column else _GATED.get(kind, list(had))
        if before[0].workload.get("wake") == "never" and not column:
            names = product.GATED_CONNECTED
        for name in names:
            if name in had and name in has and had[name].value > 0:
                yield f"{name}[{workload}]", metrics.find(kind, name), before, after


def _workloads(run: Path, notes: list[str]) -> dict[str, list[Trial]]:
    """Without a gate's base, which is not that run's own code."""
    stored = read_run(run)
    notes += stored.warnings
    groups = by_workload(trial for trial in stored.trials if not trial.stream.endswith("/base"))
    builds = Counter((trials[0].name, trials[0].rig) for trials in groups)
    if twice := next((name for (name, _), count in builds.items() if count > 1), None):
        raise BadInput(
            f"{run} holds several builds of {twice}, since it was resumed after an edit; run it anew"
        )
    named = {trials[0].name: trials for trials in groups}
    if len(named) < len(groups):
        return {f"{trials[0].name} on {trials[0].rig}": trials for trials in groups}
    return named
