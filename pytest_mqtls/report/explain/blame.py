"""Which phase and which function account for a regression of one metric."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from pytest_mqtls.profiles import SYSTEM, Charge, Place, Profile, Spent, changes
from pytest_mqtls.report.explain.pairs import Pair
from pytest_mqtls.report.explain.phases import RESTING, Means, Phase
from pytest_mqtls.report.scale import amount, amounts

_OF_A_CYCLE = ("energy_per_cycle", "power", "sleep_power", "efficiency", "battery_days")
_WITHIN = {
    "connect_time": ("connect", "tcp", "tls", "mqtt"),
    "join_time": ("join", "scan", "key", "association", "dhcp"),
    "sleep_power": RESTING,
}
_LEAST_SHARE = 1 / 3
"""Of a change, what one phase or function must account for if it is to be named."""
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Blame:
    sentence: str
    phase: str | None = None
    call: Charge | None = None

    @property
    def cause(self) -> tuple[str, ...]:
        """Verdicts with the same one are shown as one."""
        return (self.call.caller.function, self.call.callee) if self.call else (self.phase or "",)


def is_time_or_energy(metric: str) -> bool:
    return metric in (*_OF_A_CYCLE, "energy_per_wake") or metric.endswith("_time")


def blame(metric: str, pair: Pair) -> Blame | None:
    if metric == "cpu_time":
        return _computing(pair)
    if metric == "flash_erases":
        return _erasing(pair)
    if not is_time_or_energy(metric):
        return None
    resting = [one for one in pair.phases if one.name in RESTING]
    sleepless = any(one.time_s.candidate < 0.01 * one.time_s.base for one in resting)
    if sleepless and metric not in _WITHIN and not _overruns(pair.phases):
        return Blame("It no longer sleeps between its messages.", resting[0].name)
    phases = [one for one in pair.phases if one not in resting or metric in _OF_A_CYCLE]
    within = _WITHIN.get(metric, (metric.removesuffix("_time"),))
    phases = [one for one in phases if one.name in within] or phases
    by_energy = not metric.endswith("_time") and all(one.energy_j for one in phases)

    def cost(phase: Phase) -> Means:
        return phase.energy_j if by_energy and phase.energy_j else phase.time_s

    grown = [one for one in phases if cost(one).change > 0 and cost(one).is_clear]
    grown.sort(key=lambda one: -cost(one).change)
    if not grown or cost(grown[0]).change < _LEAST_SHARE * sum(cost(one).change for one in phases):
        return Blame("No single phase stands out.") if len(phases) > 1 else None
    worst, *others = grown
    if by_energy and (drawn := _power(worst)):
        return Blame(drawn, worst.name)
    if worst.name == "awake":
        return Blame(f"It stays awake {amount(worst.time_s.change, 's')} longer.")
    call = _call(pair, attrgetter("total_s"), worst.time_s.change)
    longer = amount(worst.time_s.change, "s")
    said = f"takes {longer} longer" if worst.time_s.base else f"is new, and takes {longer}"
    if call:
        is_part = call.spent.total_s < _NEARLY_ALL * worst.time_s.change
        said += ", " + f"{amount(call.spent.total_s, 's')} of that " * is_part + _where(call, pair)
    for other in others[:1]:
        if other.time_s.change > _LEAST_SHARE * worst.time_s.change:
            said += f"; {other.in_words} adds {amount(other.time_s.change, 's')}"
    return Blame(f"T{worst.in_words[1:]} {said}.", worst.name, call)


def _overruns(phases: Sequence[Phase]) -> bool:
    """A phase that outlasts the period leaves no sleep either, and is then the cause."""
    return sum(one.time_s.candidate for one in phases) > 1.01 * sum(one.time_s.base for one in phases)


def _erasing(pair: Pair) -> Blame | None:
    base, candidate = (
        {
            stack: spent
            for stack, spent in side.profile.items()
            if any("erase" in one.function.lower() for one in stack)
        }
        for side in (pair.base, pair.candidate)
    )
    call = max(changes(base, candidate), key=lambda one: one.spent.total_s, default=None)
    if call is None or call.spent.total_s <= 0:
        return None
    return Blame(f"Erasing takes {amount(call.spent.total_s, 's')} longer, {_where(call, pair)}.", call=call)


def _power(phase: Phase) -> str:
    """The sentence, if most of the added energy comes from a higher power and not from a longer time."""
    time_s, energy_j = phase.time_s, phase.energy_j
    if not (energy_j and time_s.base and time_s.candidate):
        return ""
    before_w, after_w = energy_j.base / time_s.base, energy_j.candidate / time_s.candidate
    if (after_w - before_w) * time_s.candidate <= before_w * time_s.change:
        return ""
    before, after, unit = amounts(before_w, after_w, "W")
    subject = "While awake it" if phase.name == "awake" else f"T{phase.in_words[1:]}"
    return f"{subject} draws {after} {unit}, where the base draws {before} {unit}."


def _computing(pair: Pair) -> Blame | None:
    added_s = sum(one.spent.computing_s for one in pair.functions)
    call = _call(pair, attrgetter("computing_s"), added_s)
    if call is None:
        return None
    return Blame(
        f"It computes {amount(call.spent.computing_s, 's')} longer {_where(call, pair)}.",
        call=call,
    )


def _call(pair: Pair, time_s: Callable[[Spent], float], added_s: float) -> Charge | None:
    """A call that has only moved to another function costs nothing, so the callee is chosen first."""
    by_callee: dict[str, list[Charge]] = defaultdict(list)
    for charge in pair.functions:
        by_callee[charge.callee or charge.caller.function].append(charge)

    def net_s(charges: Iterable[Charge]) -> float:
        return sum(time_s(one.spent) for one in charges)

    calls = max(by_callee.values(), key=net_s, default=[])
    if added_s <= 0 or net_s(calls) < _LEAST_SHARE * added_s:
        return None
    return max(calls, key=lambda one: time_s(one.spent))


def _where(call: Charge, pair: Pair) -> str:
    if call.caller == SYSTEM:
        return f"in {call.callee}(), which the system calls" if call.callee else "outside the sketch"
    said = (
        f"in {call.callee}(), called from {place(call.caller)}" if call.callee else f"in {place(call.caller)}"
    )
    user = _user_of_helper(call, pair.base.profile, pair.candidate.profile)
    return f"{said}, under {place(user)}" if user else said


def place(where: Place) -> str:
    return f"{where.function} ({where.file}:{where.line})" if where.file and where.line else where.function


def _user_of_helper(call: Charge, base: Profile, candidate: Profile) -> Place | None:
    """A helper that several functions call says little. This is the one that spends more in it."""
    grown_s: dict[tuple[str, ...], float] = defaultdict(float)
    callers: dict[str, set[str]] = defaultdict(set)
    places: dict[tuple[str, ...], list[Place]] = {}
    for sign, profile in ((-1, base), (1, candidate)):
        for stack, spent in sorted(profile.items(), key=lambda item: item[1].total_s):
            own = [one for one in stack if one.is_users]
            names = tuple(one.function for one in own)
            for caller, callee in pairwise(names):
                callers[callee].add(caller)
            if names[-1:] == (call.caller.function,):
                grown_s[names] += sign * spent.total_s
                places[names] = own
    path = places[max(grown_s, key=grown_s.__getitem__)] if grown_s else []
    shared = [depth for depth, one in enumerate(path) if depth and len(callers[one.function]) > 1]
    return path[shared[-1] - 1] if shared else None
