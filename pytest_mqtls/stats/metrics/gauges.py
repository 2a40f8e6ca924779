"""The figures that only some rigs count."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_mqtls.trials import Trial

REPORTED = "reported_"
"""Starts the name under which a trial holds what the sketch reported, so that it replaces nothing."""
PERIODS_HEAP = "period_least_free_heap_bytes"
"""Of one period alone, where `least_free_heap_bytes` is the least since the start."""


class Gauge(NamedTuple):
    stored: str
    words: str


GAUGES = {
    "cpu_time": Gauge("cpu_s", "CPU time"),
    "peak_stack": Gauge("peak_stack_bytes", "stack"),
    "least_free_heap": Gauge("least_free_heap_bytes", "heap"),
    "static_ram": Gauge("static_ram_bytes", "static RAM"),
    "flash_erases": Gauge("flash_erases", "flash erases"),
    "console_bytes": Gauge("console_bytes", "console bytes"),
    "wire_bytes": Gauge("wire_bytes", "wire bytes"),
    "period": Gauge("own_period_s", "the period"),
}


def uncounted(trials: Sequence[Trial]) -> list[str]:
    """The metrics that none of these trials holds. Only a reset hides how long the firmware would sleep."""
    held = {name for trial in trials for name in trial.values}
    if trials[0].workload.get("wake") != "reset":
        held.add(GAUGES["period"].stored)
    return [name for name, gauge in GAUGES.items() if not held & {gauge.stored, REPORTED + name}]
