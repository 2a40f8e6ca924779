"""`mqtls analyze`."""

from pathlib import Path
from typing import Any

import click

from pytest_mqtls import units
from pytest_mqtls.analysis import figures
from pytest_mqtls.cli._shared import PATH, SECONDS, Parsed, json_option, print_json, show_figures
from pytest_mqtls.errors import BadInput
from pytest_mqtls.store.ledger import is_run
from pytest_mqtls.tables.meter_logs import Choices

_FRACTION = Parsed("fraction", units.parse_fraction)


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
    if is_run(file):
        if any(value is not None for value in options.values()):
            raise BadInput("a run records its own workloads and meters, so it takes no option but --json")
        _show_run(figures.of_run(file), as_json)
        return
    payload_bytes, period_s = options.pop("payload"), options.pop("period")
    meter = figures.meter_limits(*(options.pop(f"{name}_limit") for name in ("gain", "offset", "timebase")))
    _show_table(file, figures.of_table(file, Choices(**options), meter, payload_bytes, period_s), as_json)


def _show_table(file: Path, found: figures.TableFigures, as_json: bool) -> None:
    counted = ", ".join(f"{count:,} {name}" for name, count in found.counts.items())
    used = ", ".join(f"{quantity} from {column}" for quantity, column in found.columns.items())
    more: dict[str, Any] = {**found.counts, "columns": found.columns, "warnings": found.warnings}
    show_figures(f"{file}: {counted}; {used}", found.figures, as_json, **more)
    for warning in () if as_json else found.warnings:
        click.echo(f"note: {warning}")


def _show_run(run: figures.RunFigures, as_json: bool) -> None:
    if as_json:
        records = [_record(one) for one in run.workloads]
        only = records[0] if len(records) == 1 else {"metrics": {}}
        print_json({**only, "workloads": records, "warnings": run.warnings})
        return
    for place, one in enumerate(run.workloads):
        first = one.trials[0]
        build = f", build {first.firmware}" if first.firmware else ""
        title = f"{first.name or first.workload}: {len(one.trials):,} trials on the rig {first.rig}{build}"
        show_figures("\n" * bool(place) + title, one.figures, False, one.published)
    for warning in run.warnings:
        click.echo(f"note: {warning}")


def _record(one: figures.WorkloadFigures) -> dict[str, Any]:
    first = one.trials[0]
    return {
        "metrics": {name: figure.record() for name, figure in one.figures.items()},
        "as_published": one.published,
        "name": first.name,
        "workload": first.workload,
        "rig": first.rig,
        "firmware": first.firmware,
        "trials": len(one.trials),
    }
