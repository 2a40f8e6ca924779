"""`mqtls doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from pytest_mqtls import units
from pytest_mqtls.cli._shared import (
    SECONDS,
    NamedPath,
    json_option,
    note,
    out_option,
    print_json,
    rig_option,
    seed_option,
)
from pytest_mqtls.report import wording
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.rig import bug_report, doctor
from pytest_mqtls.rig.session import Options, Station, measuring
from pytest_mqtls.workloads.product import Product
from pytest_mqtls.workloads.scenario import Scenario


@click.command("doctor", context_settings={"show_default": True})
@rig_option
@click.option(
    "--noise", is_flag=True, help="Also compare a workload with itself, to find what the rig can detect."
)
@click.option(
    "--trials", type=click.IntRange(6, units.MAX_TRIALS), default=60, help="Trials on each side, for --noise."
)
@click.option("--period", type=SECONDS, default="10s", help="How often the bundled firmware wakes.")
@click.option(
    "--image",
    type=NamedPath(exists=True, dir_okay=False, path_type=Path),
    help="Try this image of your own firmware, in place of the bundled one.",
)
@click.option("--topic", default="#", help="The topic that --image must publish to.")
@seed_option
@out_option
@json_option
def command(
    rig: Path | None,
    noise: bool,
    trials: int,
    period: float,
    image: Path | None,
    topic: str,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Check each part of the rig, and say how to mend it. This flashes the bundled firmware, or --image."""
    if topic != "#" and not image:
        raise click.UsageError("--topic needs --image")
    own = Product(image=image.name, topic=topic) if image else None
    options = Options(seed=seed, project=image.absolute().parent) if image else Options(seed=seed)
    scenario = Scenario("odp", tls="ecdhe-rsa", qos=1, period_s=period)
    checks, figures = [], {}
    with measuring(rig, out, options, announce=note) as (station, run):
        for check in doctor.examine(station, period, own):
            checks.append(check)
            if not as_json:
                click.echo(f"{check.status:<8}{check.part:<19}{check.detail}")
        healthy = all(check.status in ("ok", "absent") for check in checks)
        if noise and healthy:
            figures = _noise(station, own or scenario, trials, as_json)
        report = bug_report.lines(station.parts.spec, station.parts.identity(), checks)
    if as_json:
        found = {"checks": list(map(asdict, checks)), "metrics": figures, "run": str(run.folder)}
        print_json(found | {"bug_report": report})
    else:
        if not healthy:
            click.echo(f"the logs are in {run.folder / 'logs'}")
        click.echo("\nTo report a bug, paste this block. It holds no name, address, path or password.")
        click.echo("\n".join(["```", *report, "```"]))
    raise click.exceptions.Exit(0 if healthy else 3)


def _noise(station: Station, workload: Scenario | Product, trials: int, as_json: bool) -> dict[str, Any]:
    trial_s = station.parts.runner(workload, station.build).plan(workload).trial_s
    note(f"comparing {workload} with itself: {units.duration(2 * trials * trial_s)} of rig time")
    found = doctor.noise(station, workload, trials)
    figures = {name: {**ratio.record(), "detectable": smallest} for name, (ratio, smallest) in found.items()}
    if not as_json:
        rows = [
            (name, wording.value(one), wording.band(one), f"{max(one['detectable'], 0.001):.1%}")
            for name, one in figures.items()
        ]
        lines = aligned(
            [("metric", "ratio to itself", "95% band", "smallest regression that a gate can detect"), *rows]
        )
        lines += [wording.MODELLED] * any(one["modelled"] for one in figures.values())
        if station.parts.device().repeatable:
            lines.append(
                "The two sides had different seeds here. A gate gives them the same, and so sees more."
            )
        click.echo("\n".join(lines))
    return figures
