"""`mqtls history`."""

from pathlib import Path
from typing import Any

import click

from pytest_mqtls.analysis.levels import trends
from pytest_mqtls.cli._shared import PATH, json_option, print_json
from pytest_mqtls.report import wording
from pytest_mqtls.report.terminal import aligned
from pytest_mqtls.stats.trends import ChangePoint
from pytest_mqtls.store.series import Series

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
    found = trends(path, column)
    everything = [trend.series for trend in found]
    changes = [_described(trend.series, change) for trend in found for change in trend.changes]
    levels = {
        one.series.name: {**one.level.record(), "runs": len(one.series.points), "missing": one.series.missing}
        for one in found
    }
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
