"""`mqtls battery`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from pytest_mqtls import units
from pytest_mqtls.analysis import lives
from pytest_mqtls.cli._shared import PATH, SECONDS, Parsed, json_option, print_json
from pytest_mqtls.errors import BadInput
from pytest_mqtls.report import wording
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.stats.battery import Use


def _with_unit(name: str, factors: Mapping[str, float], example: str) -> Parsed:
    def parse(text: str) -> float:
        match = re.fullmatch(
            r"\s*(\d+\.?\d*|\.\d+)\s*(\w*)\s*", text.lower().replace("µ", "u").replace("μ", "u")
        )
        if not match or match[2] not in factors:
            raise BadInput(f"{text!r} is not a {name}: write {example}")
        return float(match[1]) * factors[match[2]]

    return Parsed(name, parse)


@click.command("battery", context_settings={"show_default": True})
@click.argument("run", type=PATH)
@click.option(
    "--capacity",
    "capacity_mah",
    type=_with_unit("capacity", {"": 1, "mah": 1, "ah": 1000}, "2500, 2500mAh or 2.5Ah"),
    required=True,
    help="In mAh.",
)
@click.option(
    "--voltage",
    "voltage_v",
    type=_with_unit("voltage", {"": 1, "v": 1}, "3.3 or 3.3V"),
    default="3.3",
    help="The battery's, or behind a linear regulator the voltage that was metered.",
)
@click.option(
    "--usable", type=Parsed("fraction", units.parse_fraction), default="100%", help="Share of the capacity."
)
@click.option("--period", "period_s", type=SECONDS, help="The real one, as 600 or 10m.")
@click.option(
    "--sleep-current",
    "sleep_current_a",
    type=_with_unit("current", {"na": 1e-9, "ua": 1e-6, "ma": 1e-3, "a": 1}, "its unit too: 20uA or 0.02mA"),
    help="In deep sleep, at --voltage, as 20uA.",
)
@json_option
def command(run: Path, as_json: bool, **supplied: Any) -> None:
    """Battery life of each device workload of a run, and the cost of TLS in days."""
    called = {option.name or "": option.opts[0] for option in command.params}
    found = lives.of_run(run, Use.of(**supplied, called=called))
    workloads = [_record(life) for life in found.lives]
    if as_json:
        only = workloads[0]["metrics"] if len(workloads) == 1 else {}
        rest = {"workloads": workloads, "left_out": found.left_out, "warnings": found.warnings}
        print_json({"metrics": only, "supplied": supplied, **rest})
    else:
        lines = [*_inputs(**supplied), "", *_table(workloads)]
        lines += [f"left out: {name}: {why}" for name, why in found.left_out.items()]
        click.echo("\n".join([*lines, *(f"note: {warning}" for warning in found.warnings)]))


def _record(life: lives.Life) -> dict[str, Any]:
    first = life.workload.trials[0]
    return {
        "metrics": {name: figure.record() for name, figure in life.figures.items()},
        "name": life.workload.name,
        "workload": first.workload,
        "rig": first.rig,
        "firmware": first.firmware,
        "trials": len(life.workload.trials),
    }


def _inputs(
    capacity_mah: float,
    voltage_v: float,
    usable: float,
    period_s: float | None,
    sleep_current_a: float | None,
) -> list[str]:
    exact, own = "(supplied, taken as exact)", "as in the run"
    return aligned(
        [
            ("battery", f"{capacity_mah:g} mAh at {voltage_v:g} V, {usable * 100:g}% usable {exact}"),
            ("period", own if period_s is None else f"{period_s:g} s {exact}"),
            ("sleep current", own if sleep_current_a is None else f"{sleep_current_a * 1e6:g} uA {exact}"),
        ]
    )


def _table(workloads: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [["workload", "life", "95% band", "largest term", "cost of TLS", "95% band"]]
    warned: dict[str, list[str]] = defaultdict(list)
    for one in workloads:
        life, cost = one["metrics"]["battery_life"], one["metrics"].get("tls_cost")
        rows.append([one["name"], wording.value(life), wording.band(life), next(iter(life["budget"]), "")])
        rows[-1] += [wording.value(cost), wording.band(cost)] if cost else ["", ""]
        for warning in life["warnings"]:
            warned[warning].append(one["name"])
    twins = any("tls_cost" in one["metrics"] for one in workloads)
    lines = aligned(rows if twins else [row[:-2] for row in rows])
    lines += [wording.MODELLED] * any(one["metrics"]["battery_life"]["modelled"] for one in workloads)
    for warning, names in warned.items():
        more = f" and {len(names) - 1} more" * (len(names) > 1)
        lines.append(f"note: {warning}" + f" ({names[0]}{more})" * (len(names) < len(workloads)))
    return lines
