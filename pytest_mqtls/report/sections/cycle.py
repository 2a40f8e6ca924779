"""The power of one cycle, with its phases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_mqtls.report import plots, wording
from pytest_mqtls.report.measured import Measured
from pytest_mqtls.report.panels import Picture, Section
from pytest_mqtls.report.wording import Record
from pytest_mqtls.store.examples import read_traces

_MOST = 3


def section(everything: Sequence[Measured], folder: Path) -> Section:
    traces = {one["name"]: one for one in read_traces(folder) if one["trace"]}
    chosen: dict[tuple[object, object], Record] = {}
    for one in sorted(everything, key=_most_telling_first):
        if one.trials[0].name in traces:
            kind = one.workload.get("pattern", one.name)
            chosen.setdefault((kind, one.transport), traces[one.trials[0].name])
    words = "One cycle of a workload: the first that got through. It is an example, and decides nothing."
    return Section("cycle", "One cycle", words, [_picture(one) for one in list(chosen.values())[:_MOST]])


def _most_telling_first(one: Measured) -> tuple[object, ...]:
    """A wake from sleep has every phase, and a cycle without loss is a typical one."""
    workload = one.workload
    pattern = {"co": 1, "ce": 2}.get(workload.get("pattern", ""), 0)
    return (pattern, workload.get("loss", 0), one.transport != "plain")


def _picture(record: Record) -> Picture:
    times_s = np.array([*(at_s for at_s, _ in record["trace"]), record["duration_s"]])
    powers_w = np.array([watts for _, watts in record["trace"]])
    drawn_j = np.concatenate([[0.0], np.cumsum(powers_w * np.diff(times_s))])
    star = "*" * record["modelled"]
    phases, costs, start_s = {}, [], 0.0
    for name, end_s in record["phases"].items():
        if end_s > start_s:
            phases[name] = (start_s, end_s)
            before_j, after_j = np.interp([start_s, end_s], times_s, drawn_j)
            energy = f"{wording.number(float(f'{(after_j - before_j) * 1000:.3g}'))} mJ"
            costs.append(f"{name}: {end_s - start_s:.3g} s{star}, {energy}{star}")
            start_s = end_s
    titles = plots.Titles("Power in one cycle", record["name"], "time (s)", "power", "W", record["modelled"])
    return plots.trace(titles, times_s.tolist(), powers_w.tolist(), phases, "\n".join(costs))
