"""`mqtls calibrate`."""

import textwrap
from dataclasses import asdict
from pathlib import Path

import click

from pytest_mqtls.cli._shared import PATH, NamedPath, json_option, print_json
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.rig.calibration import Calibration, calibrate

_SHOWN = (
    "boot_s",
    "join_s",
    "join_spread",
    "cycles_per_instruction",
    "cpu_mhz",
    "delay_ms",
    "awake_ma",
    "idle_ma",
    "sleep_ma",
)


@click.command("calibrate", context_settings={"show_default": True})
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, default="calibrated.toml", help="The rig file to write.")
@click.option(
    "--image",
    type=NamedPath(exists=True, dir_okay=False, path_type=Path),
    help="The ELF file of the run's Product, built for the virtual rig. Default: where the run had it.",
)
@json_option
def command(run: Path, out: Path, image: Path | None, as_json: bool) -> None:
    """Fit a virtual rig file to a run on hardware, and say how far the two still differ."""
    found = calibrate(run, out, image)
    if as_json:
        print_json(
            {
                "file": str(out),
                "fitted": found.fit.tables(),
                "differences": list(map(asdict, found.differences)),
                "undetermined": found.fit.undetermined,
                "notes": found.fit.notes,
                "modelled": found.modelled,
            }
        )
    else:
        click.echo("\n".join(_lines(found, out)))


def _lines(found: Calibration, out: Path) -> list[str]:
    fit = found.fit
    settings = [(key, f"{fit.keys[key]:.4g}") for key in _SHOWN if key in fit.keys]
    settings += [(key, f"not determined, since {why}") for key, why in fit.undetermined.items()]
    lines = [*textwrap.wrap(f"Wrote {out}; use it with --rig. {found.origin}", 100), "", *aligned(settings)]
    rows = [
        (
            one.workload,
            one.metric,
            *(f"{value:.4g} {one.unit}" for value in (one.run, one.model)),
            f"{one.relative:+.1%}",
            f"{one.chance:.1%}",
        )
        for one in found.differences
    ]
    if rows:
        lines += [
            "",
            *aligned([("workload", "metric", "run", "model", "differs by", "chance allows"), *rows]),
        ]
    return lines + [line for note in fit.notes for line in ("", *textwrap.wrap(note, 100))]
