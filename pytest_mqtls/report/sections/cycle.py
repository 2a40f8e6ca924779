"""The power of one cycle, with its phases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_mqtls.report import plots, wording
from pytest_mqtls.report.explain.pairs import Pair
from pytest_mqtls.report.explain.phases import label
from pytest_mqtls.report.measured import Measured
from pytest_mqtls.report.panels import Picture, Section
from pytest_mqtls.report.wording import Record
from pytest_mqtls.store.examples import read_traces

_MOST = 3


def section(everything: Sequence[Measured], pairs: Sequence[Pair], folder: Path) -> Section:
    """What a gate compared has a section of its own."""
    earliest_last = reversed(read_traces(folder))
    traces = {(one["name"], one.get("firmware")): one for one in earliest_last if one["trace"]}
    compared = {pair.first.name for pair in pairs}
    chosen: dict[tuple[object, object], tuple[Measured, Record]] = {}
    for one in sorted(everything, key=_most_telling_first):
        first = one.trials[0]
        # The first release did not note a trace's build, so in a gate it could be of either.
        trace = traces.get((first.name, first.firmware)) or (not one.build and traces.get((first.name, None)))
        if trace and first.name not in compared:
            chosen.setdefault((one.workload.get("pattern", one.name), one.transport), (one, trace))
    shown = list(chosen.values())[:_MOST]
    top_w = max((watts for _, trace in shown for _, watts in trace["trace"]), default=0.0)
    until_s = max((trace["duration_s"] for _, trace in shown), default=0.0)
    words = "One cycle of a workload: the first that got through. It is an example, and decides nothing."
    return Section(
        "cycle", "One cycle", words, [_picture(one, trace, until_s, top_w) for one, trace in shown]
    )


def _most_telling_first(one: Measured) -> tuple[object, ...]:
    """A wake from sleep has every phase, and a cycle without loss is a typical one."""
    workload = one.workload
    pattern = {"co": 1, "ce": 2}.get(workload.get("pattern", ""), 0)
    return (pattern, workload.get("loss", 0), one.transport != "plain")


def _picture(one: Measured, record: Record, until_s: float, top_w: float) -> Picture:
    times_s, powers_w = plots.steps_of(record)
    drawn_j = np.concatenate([[0.0], np.cumsum(powers_w * np.diff(times_s))])
    star = "*" * record["modelled"]
    phases, costs, start_s = {}, [], 0.0
    for name, end_s in record["phases"].items():
        if end_s > start_s:
            phases[label(name)] = (start_s, end_s)
            before_j, after_j = np.interp([start_s, end_s], times_s, drawn_j)
            energy = f"{wording.number(float(f'{(after_j - before_j) * 1000:.3g}'))} mJ"
            costs.append(f"{label(name)}: {end_s - start_s:.3g} s{star}, {energy}{star}")
            start_s = end_s
    titles = plots.Titles("Power in one cycle", one.name, "time (s)", "power", "W", record["modelled"])
    return plots.trace(titles, record, phases, (until_s, top_w), "\n".join(costs))
