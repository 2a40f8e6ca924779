"""Turns a product's cycle into the values of its trial."""

from collections import defaultdict
from itertools import pairwise

from pytest_mqtls.runners.product.cycles import View, Wake
from pytest_mqtls.runners.product.reports import reported
from pytest_mqtls.trials import PHASE


def values_of(wake: Wake, view: View) -> dict[str, float]:
    return {
        **reported(wake.console)[0],
        **wake.figures,
        **wake.energies,
        **_phases(wake, view),
        **_bridged(wake, view),
        "duration_s": wake.end_s - wake.start_s,
        "awake_s": wake.asleep_s - wake.start_s,
        "delivered": float(bool(wake.messages)),
        "delivered_bytes": float(sum(message.payload_bytes for message in wake.messages)),
        "messages": float(len(wake.messages)),
    }


def phase_ends_s(wake: Wake, view: View) -> dict[str, float]:
    """For the picture of one cycle: the second at which each phase ended. One that recurs is shown once."""
    awake_s = wake.asleep_s - wake.start_s
    if steps := _steps(wake, view):
        last_ends_s = {name: to_s - wake.start_s for _, to_s, name in steps}
        ends_s = dict(sorted(last_ends_s.items(), key=lambda phase: phase[1]))
    else:
        ends_s = {name: end_s for name, end_s in reported(wake.console)[1].items() if end_s < awake_s}
        ends_s["the rest" if ends_s else "awake"] = awake_s
    return ends_s | ({"deep sleep": wake.end_s - wake.start_s} if wake.end_s > wake.asleep_s else {})


def _steps(wake: Wake, view: View) -> list[tuple[float, float, str]]:
    """(from, to, phase). Firmware that stays connected runs its own loop between steps, so it has none."""
    if view.inside is None or wake.end_s == wake.asleep_s:
        return []
    starts = [(wake.start_s, "running"), *view.inside.steps(wake.start_s, wake.asleep_s), (wake.asleep_s, "")]
    return [(from_s, to_s, name) for (from_s, name), (to_s, _) in pairwise(starts) if to_s > from_s]


def _phases(wake: Wake, view: View) -> dict[str, float]:
    """They add up to the wake's time and energy."""
    values: dict[str, float] = defaultdict(float)
    for from_s, to_s, name in _steps(wake, view):
        values[f"{PHASE}{name}_s"] += to_s - from_s
        values[f"{PHASE}{name}_j"] += view.meter.energy_j(from_s, to_s)
    return values


def _bridged(wake: Wake, view: View) -> dict[str, float]:
    awake_s = view.meter.bridged_s(wake.start_s, wake.asleep_s)
    asleep_s = view.meter.bridged_s(wake.asleep_s, wake.end_s)
    return {"bridged_awake_s": awake_s, "bridged_asleep_s": asleep_s} if awake_s or asleep_s else {}
