"""The one `mqtls accept` command that accepts all that a red gate has found."""

import math
import shlex
from collections import defaultdict

from pytest_mqtls.report import gates
from pytest_mqtls.report.wording import Record
from pytest_mqtls.store.summary import Compared, Summary

_HEADROOM = 1.1
"""The next run's band must lie within the limit too, and on a board it will not be the same."""
_ALIKE = 2
"""Workloads whose limits lie within this factor of a metric's least share one."""
_FROM_ZERO_PERCENT = 100.0


def accept_command(summary: Summary) -> str:
    """Empty if nothing has regressed that an acceptance could cover."""
    needed: dict[str, dict[str, float]] = defaultdict(dict)
    against = ""
    for verdict in summary["verdicts"]:
        gate = gates.compared(verdict)
        if gate and gate["metrics"] and _is_part_of_the_change(verdict, gate):
            if (percent := _limit_percent(verdict, gate)) is None:
                continue
            limits, workload = needed[gate["metrics"][0]], "".join(gate["workloads"][:1])
            limits[workload] = max(percent, limits.get(workload, 0.0))
            if verdict["outcome"] == "regressed":
                against = _against(summary, gate)
    if not against:
        return ""
    words = []
    for metric, limits in needed.items():
        shared = max(one for one in limits.values() if one <= _ALIKE * min(limits.values()))
        words.append(f"{metric}={shared:.10g}%")
        words += [f"{metric}={one:.10g}%@{workload}" for workload, one in limits.items() if one > shared]
    return shlex.join(["mqtls", "accept", *words, "--against", against, "--reason", "say why"])


def _is_part_of_the_change(verdict: Record, gate: Compared) -> bool:
    """An inconclusive verdict keeps a gate red too, but one that has not moved only needs more trials."""
    if verdict["outcome"] != "inconclusive" or verdict["value"] is None:
        return verdict["outcome"] == "regressed" and not gates.finding(verdict)
    worse = 1 - verdict["value"] if gate["larger_is_better"] else verdict["value"] - 1
    return bool(worse >= gate["detect"] / 2)


def _against(summary: Summary, gate: Compared) -> str:
    """At night any commit will do, since an acceptance counts until a night has taken it in."""
    at_night = (
        summary["subject"]["history"] if "subject" in summary else gate["base"].startswith("the build ")
    )
    return "HEAD" if at_night else (gate["base_commit"] or "")[:12] or gate["base"]


def _limit_percent(verdict: Record, gate: Compared) -> float | None:
    """The band's far end with some room, rounded up to two digits."""
    if gate["larger_is_better"]:
        worst = 1 - max(0.0, verdict["low"] or 0.0) if verdict["value"] is not None else None
    elif verdict["value"] is None:
        return _FROM_ZERO_PERCENT if verdict.get("base", {}).get("value") == 0 else None
    else:
        worst = None if verdict["high"] is None else verdict["high"] - 1
    if worst is None or worst <= 0:
        return None
    percent = 100 * worst * _HEADROOM
    step = 10.0 ** (math.floor(math.log10(percent)) - 1)
    return min(math.ceil(percent / step) * step, 100.0 if gate["larger_is_better"] else math.inf)
