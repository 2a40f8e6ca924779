"""`mqtls battery`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from pytest_mqtls import units
from pytest_mqtls.cli._shared import PATH, SECONDS, Parsed, json_option, print_json
from pytest_mqtls.errors import BadInput
from pytest_mqtls.report import stored_trials, wording
from pytest_mqtls.report.measured import Measured, families, measured, of_kind
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.stats import battery
from pytest_mqtls.workloads.base import number

_JOULES_PER_MAH_V = 3.6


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
    use = _use(**supplied)
    workloads, left_out = _workloads(_cycling(run), use)
    if as_json:
        only = workloads[0]["metrics"] if len(workloads) == 1 else {}
        print_json({"metrics": only, "supplied": supplied, "workloads": workloads, "left_out": left_out})
    else:
        lines = [*_inputs(**supplied), "", *_table(workloads)]
        click.echo("\n".join([*lines, *(f"left out: {name}: {why}" for name, why in left_out.items())]))


def _use(
    capacity_mah: float,
    voltage_v: float,
    usable: float,
    period_s: float | None,
    sleep_current_a: float | None,
) -> battery.Use:
    number("--capacity", capacity_mah, 1e-3, 1e9, " (in mAh)")
    number("--voltage", voltage_v, 0.1, 1000)
    number("--usable", usable, 1e-3, 1)
    return battery.Use(
        capacity_mah * voltage_v * usable * _JOULES_PER_MAH_V,
        None if period_s is None else number("--period", period_s, 1e-3, 1e9, " (in seconds)"),
        None
        if sleep_current_a is None
        else voltage_v * number("--sleep-current", sleep_current_a, 0, 1, " (in A)"),
    )


def _cycling(run: Path) -> list[Measured]:
    devices = of_kind(measured(stored_trials(run.parent if run.is_file() else run)), "scenario", "product")
    cycling = [one for one in devices if one.workload.get("pattern") != "ce"]
    if not cycling:
        raise BadInput(f"{run} holds no device that publishes in cycles; take some with `mqtls measure odp`")
    return cycling


def _workloads(cycling: Sequence[Measured], use: battery.Use) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Those with a life, and why the others have none."""
    found, left_out = [], {}
    for family in families(cycling, "tls"):
        plain = None
        for one in family:
            first = one.trials[0]
            try:
                if any("device" not in trial.meters for trial in one.trials):
                    raise BadInput("it was run with no power meter; add a [meter] to the rig file")
                figures = battery.life(one.trials, use)
            except BadInput as error:
                left_out[one.name] = str(error)
                continue
            if one.transport == "plain":
                plain = one
            elif plain:
                figures["tls_cost"] = battery.cost(plain.trials, one.trials, use)
            found.append(
                {
                    "metrics": {name: figure.record() for name, figure in figures.items()},
                    "name": one.name,
                    "workload": first.workload,
                    "rig": first.rig,
                    "firmware": first.firmware,
                    "trials": len(one.trials),
                }
            )
    if not found:
        raise BadInput("no battery life for {}: {}".format(*next(iter(left_out.items()))))
    return found, left_out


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
