"""`mqtls analyze`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from pytest_mqtls import units
from pytest_mqtls.cli._shared import PATH, SECONDS, Parsed, json_option, print_json, show_figures
from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.describe import by_workload, describe
from pytest_mqtls.stats.estimate import Estimate
from pytest_mqtls.stats.meter_log import describe_log
from pytest_mqtls.stats.published import as_published
from pytest_mqtls.store.ledger import read_trials
from pytest_mqtls.tables.cycle_tables import read_cycles
from pytest_mqtls.tables.meter_logs import Choices, read_meter_log
from pytest_mqtls.tables.table import Table
from pytest_mqtls.trials import Accuracy
from pytest_mqtls.workloads.base import number, whole

_FRACTION = Parsed("fraction", units.parse_fraction)
_NO_LIMITS = "the bands leave out the meter's error: give --gain-limit and --offset-limit"


@click.command("analyze")
@click.argument("file", type=PATH)
@click.option("--payload", type=int, help="Table of cycles: bytes in each message.")
@click.option("--period", type=SECONDS, help="Table of cycles: the length of each, as 10s.")
@click.option("--time-column", "time", metavar="NAME|N", help="Columns count from 1.")
@click.option("--power-column", "power", metavar="NAME|N")
@click.option("--current-column", "current", metavar="NAME|N")
@click.option("--voltage-column", "voltage", metavar="NAME|N")
@click.option("--voltage", "voltage_v", type=float, help="Volts, for a file that has only a current.")
@click.option("--gain-limit", type=_FRACTION, help="The meter's, of the reading: 0.001 or 0.1%.")
@click.option("--offset-limit", type=float, help="The meter's, in watts.")
@click.option("--timebase-limit", type=_FRACTION, help="The meter's, of the time.")
@json_option
def command(file: Path, as_json: bool, **options: Any) -> None:
    """Figures with bands from a run, a table of cycles or a meter's log.

    A run is its folder or its trials.jsonl. A table of cycles has the columns `delivered` and `power_w`.
    A log has times, and powers or currents. Units are read from the headings, as in `Current(uA)`.
    """
    if file.is_dir() or file.suffix.lower() in (".jsonl", ".json"):
        if any(value is not None for value in options.values()):
            raise BadInput("a run records its own workloads and meters, so it takes no option but --json")
        _run(file.parent if file.name == "summary.json" else file, as_json)
        return
    payload, period = options.pop("payload"), options.pop("period")
    gain, offset_w, timebase = (options.pop(f"{name}_limit") for name in ("gain", "offset", "timebase"))
    meter = Accuracy("given", gain or 0.0, number("--offset-limit", offset_w or 0, 0, 1e6), timebase or 0.0)
    warnings = [_NO_LIMITS] if gain is None and offset_w is None else []
    choices = Choices(**options)
    if choices.voltage_v is not None:
        number("--voltage", choices.voltage_v, 0.001, 1e4)
    table = Table(file)
    if table.named("workload.kind") and choices == Choices():
        raise BadInput(f"{file} is a run's export, with several workloads perhaps: name the run's folder")
    if payload is not None or period is not None or (table.named("delivered") and choices == Choices()):
        if payload is None or period is None:
            raise BadInput("a table of cycles needs both --payload BYTES and --period SECONDS")
        if choices.time is not None:
            raise BadInput("a table of cycles takes its times from --period, not from --time-column")
        whole("--payload", payload, 1, 2**28)
        cycles = read_cycles(table, choices, payload, number("--period", period, 1e-6, 1e9), meter)
        counts = {"cycles": len(cycles.trials), "missing": cycles.missing}
        _show(file, describe(cycles.trials), counts, cycles.columns, [*cycles.warnings, *warnings], as_json)
    else:
        log = read_meter_log(table, choices)
        missing = int(np.isnan(log.powers_w).sum())
        figures = describe_log(log.powers_w, log.times_s, meter)
        counts = {"readings": len(log.powers_w) - missing, "missing": missing}
        _show(file, figures, counts, log.columns, [*log.warnings, *warnings], as_json)


def _show(
    file: Path,
    figures: Mapping[str, Estimate],
    counts: Mapping[str, int],
    columns: Mapping[str, str],
    warnings: Sequence[str],
    as_json: bool,
) -> None:
    counted = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    used = ", ".join(f"{quantity} from {column}" for quantity, column in columns.items())
    more: dict[str, Any] = {**counts, "columns": columns, "warnings": warnings}
    show_figures(f"{file}: {counted}; {used}", figures, as_json, **more)
    for warning in () if as_json else warnings:
        click.echo(f"note: {warning}")


def _run(path: Path, as_json: bool) -> None:
    workloads = []
    for place, trials in enumerate(by_workload(read_trials(path))):
        first, figures, published = trials[0], describe(trials), as_published(trials)
        if not as_json:
            build = f", build {first.firmware}" if first.firmware else ""
            title = f"{first.name or first.workload}: {len(trials):,} trials on the rig {first.rig}{build}"
            show_figures("\n" * bool(place) + title, figures, False, published)
        workloads.append(
            {
                "metrics": {name: figure.record() for name, figure in figures.items()},
                "as_published": published,
                "name": first.name,
                "workload": first.workload,
                "rig": first.rig,
                "firmware": first.firmware,
                "trials": len(trials),
            }
        )
    if as_json:
        print_json({**(workloads[0] if len(workloads) == 1 else {"metrics": {}}), "workloads": workloads})
