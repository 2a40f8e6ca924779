"""`mqtls reset`."""

import tempfile
from contextlib import closing
from pathlib import Path

import click

from pytest_mqtls.cli._shared import note, rig_option
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.parts import Parts


@click.command("reset")
@rig_option
def command(rig: Path | None) -> None:
    """Clear what a killed run left on the rig. Waits for a run that still holds it."""
    spec = rigfile.load(rig)
    with tempfile.TemporaryDirectory() as logs, closing(Parts(spec, Path(logs), note)) as parts:
        parts.site()
    click.echo(f"the rig {spec.name} is clean" + ("" if parts.cleared else "; nothing was left on it"))
