"""`mqtls init`."""

from pathlib import Path

import click

from pytest_mqtls.cli._scaffold import sketch, starter
from pytest_mqtls.cli._shared import NamedPath


@click.command("init")
@click.argument("project", metavar="[DIR]", required=False, type=NamedPath(file_okay=False, path_type=Path))
@click.option(
    "--sketch",
    "sketch_folder",
    metavar="DIR",
    type=NamedPath(exists=True, file_okay=False, path_type=Path),
    help="Gate this PlatformIO or Arduino sketch instead: write a test, a rig file and workflows.",
)
def command(project: Path | None, sketch_folder: Path | None) -> None:
    """Write claims, firmware, a rig file and GitHub workflows into a project. No file is overwritten."""
    if sketch_folder:
        plan = sketch.plan_for(project or sketch.project_of(sketch_folder), sketch_folder)
    else:
        plan = starter.plan_for(project or Path())
    click.echo(f"in {plan.project.resolve()}:")
    for what, name in plan.carry_out():
        click.echo(f"  {what} {name}")
    for note in plan.notes:
        click.echo(f"\n{note}")
