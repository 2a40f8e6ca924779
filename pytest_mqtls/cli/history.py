"""`mqtls history`."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from pytest_mqtls.cli._shared import PATH, json_option, print_json
from pytest_mqtls.report import wording
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.stats.estimate import Estimate, estimate
from pytest_mqtls.stats.intervals import TAIL, t_quantile
from pytest_mqtls.stats.samples import as_trials, mean_of
from pytest_mqtls.stats.trends import ChangePoint, change_points
from pytest_mqtls.store.series import Series, read_series

MAX_POINTS = 50_000
_BARS = "▁▂▃▄▅▆▇█"
_SHOWN = 30


@click.command("history")
@click.argument("path", type=PATH)
@click.option(
    "--column", help="A table's column, pytest-benchmark's statistic (default min), or a metric's name."
)
@json_option
def command(path: Path, column: str | None, as_json: bool) -> None:
    """Show trends and change points.

    PATH is a history, a folder of pytest-benchmark's saved runs, or a table with a row per run.
    """
    everything = read_series(path, column)
    if any(len(series.points) > MAX_POINTS for series in everything):
        raise click.BadParameter(f"a history may have up to {MAX_POINTS:,} runs", param_hint="PATH")
    levels, changes = {}, []
    for series in everything:
        values = [point.value for point in series.points]
        found = change_points(values)
        changes += [_described(series, change) for change in found]
        level = _level(series, found[-1].index if found else 0).record()
        levels[series.name] = {**level, "runs": len(values), "missing": series.missing}
    if as_json:
        print_json({"metrics": levels, "change_points": changes})
        return
    rows = [
        (
            one.name,
            str(len(one.points)),
            wording.value(level := levels[one.name]),
            wording.band(level),
            _sparks(one),
        )
        for one in everything
    ]
    lines = aligned([("metric", "runs", "present level", "95% band", f"last {_SHOWN}"), *rows])
    lines += [wording.MODELLED] * any(one.modelled for one in everything)
    lines += [f"{one.name}: {one.missing} missing values left out" for one in everything if one.missing]
    click.echo("\n".join([*lines, *(map(_sentence, changes) if changes else ["no change point"])]))


def _level(series: Series, first: int) -> Estimate:
    """Nights that had the same seed repeat each other, so their scatter hides the sampling error."""
    points = series.points[first:]
    values = [point.value for point in points]
    found = estimate(mean_of("", series.unit), {"": as_trials(values, modelled=series.modelled)})
    u = fmean(point.u for point in points) / math.sqrt(len(set(values)))
    reach = t_quantile(TAIL, math.inf) * u
    if found.high - found.value >= reach:
        return found
    return replace(
        found, u=u, dof=math.inf, low=found.value - reach, high=found.value + reach, budget=(("sampling", u),)
    )


def _described(series: Series, change: ChangePoint) -> dict[str, Any]:
    previous, point = series.points[change.index - 1 : change.index + 1]
    return {
        "metric": series.name,
        "index": point.index,
        "before": change.before,
        "after": change.after,
        "time": point.time or None,
        "commit": point.commit,
        "previous_commit": previous.commit,
        "rig_changed": previous.segment != point.segment,
    }


def _sentence(change: dict[str, Any]) -> str:
    before, after = change["before"], change["after"]
    parts = [f"change point: {change['metric']} went from {before:.4g} to {after:.4g}"]
    parts += [f"({after / before - 1:+.1%})"] if before > 0 else []
    parts += [f"in run {change['index'] + 1}"]
    parts += [f"on {change['time'][:10]}"] if change["time"] else []
    parts += [f"at commit {change['commit'][:12]}"] if change["commit"] else []
    return " ".join(parts + ["when the rig's parts changed"] * change["rig_changed"])


def _sparks(series: Series) -> str:
    values = [point.value for point in series.points[-_SHOWN:]]
    low = min(values)
    span = max(max(values) - low, 0.05 * abs(low)) or 1  # noise must not fill the whole height
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
