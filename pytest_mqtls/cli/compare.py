"""`mqtls compare`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import click

from pytest_mqtls import units
from pytest_mqtls.cli._shared import PATH, Parsed, json_option, print_json
from pytest_mqtls.errors import BadInput
from pytest_mqtls.report import wording
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.stats import metrics
from pytest_mqtls.stats.describe import by_workload, describe
from pytest_mqtls.stats.formula import Operation, Term
from pytest_mqtls.stats.gate import NIGHT_ALPHA, Regression
from pytest_mqtls.stats.metrics import device, product
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.stats.samples import as_trials, mean_of
from pytest_mqtls.store.ledger import read_trials
from pytest_mqtls.trials import Trial

_GATED: dict[str, Sequence[str]] = {"scenario": device.GATED, "product": product.GATED}
Pair: TypeAlias = tuple[str, Metric, Sequence[Trial], Sequence[Trial]]


@click.command("compare")
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.option("--column", help="A table's column, by name or number from 1; for runs, a metric.")
@click.option(
    "--detect",
    type=Parsed("fraction", units.parse_fraction),
    default="0.1",
    show_default=True,
    help="The regression that must not get through.",
)
@click.option(
    "--larger-is-better", is_flag=True, help="For tables. A run's metrics know their own direction."
)
@click.option("--inconclusive", type=click.Choice(["pass", "fail"]), default="pass", show_default=True)
@json_option
def command(
    a: Path,
    b: Path,
    column: str | None,
    detect: float,
    larger_is_better: bool,
    inconclusive: str,
    as_json: bool,
) -> None:
    """Compare two runs, or two tables of samples: B over A."""
    if not detect:
        raise BadInput("--detect must be above 0")
    if missing := next((path for path in (a, b) if not path.exists()), None):
        raise BadInput(f"{missing} does not exist")
    if _is_run(a) != _is_run(b):
        raise BadInput("give two runs or two tables, not one of each")
    notes: list[str] = []
    pairs = list(
        _of_runs(a, b, column, notes) if _is_run(a) else _of_tables(a, b, column, larger_is_better, notes)
    )
    if not pairs:
        raise BadInput(f"{a} and {b} have no workload with {column or 'a metric'} in common")
    if not all(trials[0].repeatable for pair in pairs for trials in pair[2:]):
        notes.append("A and B were not interleaved, so whatever drifted between them is in the ratio")
    found: dict[str, dict[str, Any]] = {}
    for name, metric, old, new in pairs:
        ratio = Operation("/", Term(name, metric, "B"), Term(name, metric, "A"))
        rule = Regression(ratio, name, detect, metric.larger_is_better, alpha=NIGHT_ALPHA / len(pairs))
        found["ratio" if len(pairs) == 1 else name] = rule.judge({"A": old, "B": new}, 1, 1).record()
    outcomes = {one["outcome"] for one in found.values()}
    outcome = next(one for one in ("regressed", "inconclusive", "holds") if one in outcomes)
    if as_json:
        print_json({"metrics": found, "outcome": outcome, "notes": notes})
    else:
        rows = [
            (
                one["statement"],
                wording.value(one),
                wording.band(one),
                wording.outcome(one),
                "; ".join(one["notes"]),
            )
            for one in found.values()
        ]
        notes += [wording.MODELLED] * any(one["modelled"] for one in found.values())
        click.echo("\n".join([*aligned([("metric", "B / A", "band", "verdict", ""), *rows]), *notes]))
    raise click.exceptions.Exit(
        int(outcome == "regressed" or (outcome, inconclusive) == ("inconclusive", "fail"))
    )


def _is_run(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".jsonl"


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
    old, new = _workloads(a), _workloads(b)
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
        for name in names:
            if name in had and name in has and had[name].value > 0:
                yield f"{name}[{workload}]", metrics.find(kind, name), before, after


def _workloads(run: Path) -> dict[str, list[Trial]]:
    """Without a gate's base, which is not that run's own code."""
    groups = by_workload(trial for trial in read_trials(run) if not trial.stream.endswith("/base"))
    builds = Counter((trials[0].name, trials[0].rig) for trials in groups)
    if twice := next((name for (name, _), count in builds.items() if count > 1), None):
        raise BadInput(
            f"{run} holds several builds of {twice}, since it was resumed after an edit; run it anew"
        )
    named = {trials[0].name: trials for trials in groups}
    if len(named) < len(groups):
        return {f"{trials[0].name} on {trials[0].rig}": trials for trials in groups}
    return named
