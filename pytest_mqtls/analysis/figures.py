"""Figures with bands from a run, a table of cycles or a meter's log."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.describe import by_workload, describe
from pytest_mqtls.stats.estimate import Estimate
from pytest_mqtls.stats.meter_log import describe_log
from pytest_mqtls.stats.published import as_published
from pytest_mqtls.store.ledger import read_run
from pytest_mqtls.tables.cycle_tables import read_cycles
from pytest_mqtls.tables.meter_logs import Choices, read_meter_log
from pytest_mqtls.tables.table import Table
from pytest_mqtls.trials import Accuracy, Trial
from pytest_mqtls.workloads.base import number, whole

_NO_LIMITS = "the bands leave out the meter's error: give --gain-limit and --offset-limit"


@dataclass(frozen=True)
class WorkloadFigures:
    trials: list[Trial]
    figures: dict[str, Estimate]
    published: dict[str, float]
    """The same figures by the paper's own formulas."""


@dataclass(frozen=True)
class RunFigures:
    workloads: list[WorkloadFigures]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class TableFigures:
    figures: dict[str, Estimate]
    counts: dict[str, int]
    """How many rows were used, and how many were missing."""
    columns: dict[str, str]
    """Which column gave each quantity."""
    warnings: tuple[str, ...]


def of_run(path: Path) -> RunFigures:
    run = read_run(path)
    groups = by_workload(run.trials)
    return RunFigures(
        [WorkloadFigures(one, describe(one), as_published(one)) for one in groups], run.warnings
    )


def meter_limits(gain: float | None, offset_w: float | None, timebase: float | None) -> Accuracy:
    """The limits that the user gave. With neither a gain nor an offset, the meter has no identity."""
    identity = "" if gain is None and offset_w is None else "given"
    return Accuracy(identity, gain or 0.0, number("--offset-limit", offset_w or 0, 0, 1e6), timebase or 0.0)


def of_table(
    path: Path,
    choices: Choices,
    meter: Accuracy,
    payload_bytes: int | None = None,
    period_s: float | None = None,
) -> TableFigures:
    """A table of cycles needs `payload_bytes` and `period_s`. Any other table is a meter's log."""
    if choices.voltage_v is not None:
        number("--voltage", choices.voltage_v, 0.001, 1e4)
    table = Table(path)
    if table.named("workload.kind") and choices == Choices():
        raise BadInput(f"{path} is a run's export, with several workloads perhaps: name the run's folder")
    no_limits = () if meter.identity else (_NO_LIMITS,)
    if payload_bytes is None and period_s is None and not (table.named("delivered") and choices == Choices()):
        log = read_meter_log(table, choices)
        missing = int(np.isnan(log.powers_w).sum())
        counts = {"readings": len(log.powers_w) - missing, "missing": missing}
        figures = describe_log(log.powers_w, log.times_s, meter)
        return TableFigures(figures, counts, log.columns, (*log.warnings, *no_limits))
    if payload_bytes is None or period_s is None:
        raise BadInput("a table of cycles needs both --payload BYTES and --period SECONDS")
    if choices.time is not None:
        raise BadInput("a table of cycles takes its times from --period, not from --time-column")
    whole("--payload", payload_bytes, 1, 2**28)
    cycles = read_cycles(table, choices, payload_bytes, number("--period", period_s, 1e-6, 1e9), meter)
    counts = {"cycles": len(cycles.trials), "missing": cycles.missing}
    return TableFigures(describe(cycles.trials), counts, cycles.columns, (*cycles.warnings, *no_limits))
