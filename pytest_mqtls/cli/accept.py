"""`mqtls accept`."""

import os
from functools import partial
from pathlib import Path

import click

from pytest_mqtls import units
from pytest_mqtls.cli._shared import Parsed
from pytest_mqtls.errors import BadInput
from pytest_mqtls.gate import base_build
from pytest_mqtls.rig.project import find_project
from pytest_mqtls.stats import metrics
from pytest_mqtls.store.acceptances import Acceptance, write_acceptance
from pytest_mqtls.system import git

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


@click.command("accept")
@click.argument("metric")
@click.option(
    "--up-to",
    required=True,
    type=Parsed("fraction", partial(units.parse_fraction, most_percent=100_000)),
    help="The most that it may get worse, as in 15%.",
)
@click.option("--reason", required=True, help="For the reviewer.")
@click.option("--workload", default="", help="Only workloads whose name holds this text, as in ecdhe-rsa.")
@click.option("--against", help="The base, as for --mqtls-against. Default: origin's main branch.")
def command(metric: str, up_to: float, reason: str, workload: str, against: str | None) -> None:
    """Accept an intended regression. Commit the file that it writes."""
    project = Path(os.path.relpath(find_project(Path.cwd())))
    if not reason.strip():
        raise BadInput("--reason must say why")
    try:
        metrics.find("scenario", metric)
    except BadInput as unknown:  # a product may report numbers of its own
        if "did you mean" in str(unknown) or not metric.isidentifier():
            raise
        click.echo(
            f"{metric!r} is no built-in metric; this counts only if your firmware reports it", err=True
        )
    usual = (name for name in _USUAL_BASES if git.find(project, name))
    against = against or next(usual, None)
    if against is None:
        raise BadInput("there is no main branch here; name the base with --against")
    base = base_build.identify(against, project)
    file = write_acceptance(
        project, Acceptance(metric=metric, workload=workload, up_to=up_to, base=base, reason=reason)
    )
    click.echo(f"wrote {file}: commit it with the change. It counts against {against} until that holds it.")
