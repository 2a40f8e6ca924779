"""Where an emulated firmware's time went: by call stack, and by the user's own calling function.

Waiting is idling in `delay`, polling, and busy waits such as for the flash or the UART.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pytest_mqtls.virtual.lx106.image import Image
from pytest_mqtls.virtual.lx106.places import Place, stacks
from pytest_mqtls.virtual.lx106.results import ProfileRow

Stack = tuple[Place, ...]
"""The outermost first."""

SYSTEM = Place("(system)")
"""What the sketch's functions did not call: the boot, lwIP's timers, the frames received, the last idling."""

_Key = TypeVar("_Key")
_SKETCH_STARTS = "loop_wrapper"
_SYSTEM_STARTS = "call_user_start"


@dataclass(frozen=True)
class Spent:
    computing_s: float = 0.0
    waiting_s: float = 0.0

    @property
    def total_s(self) -> float:
        return self.computing_s + self.waiting_s

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.computing_s + other.computing_s, self.waiting_s + other.waiting_s)

    def __mul__(self, factor: float) -> "Spent":
        return Spent(self.computing_s * factor, self.waiting_s * factor)

    def __sub__(self, other: "Spent") -> "Spent":
        return self + other * -1


Profile = Mapping[Stack, Spent]
"""Each stack has the time of its innermost function alone, so the stacks add up to the whole."""


@dataclass(frozen=True)
class Charge:
    caller: Place
    """The user's innermost function, at the line that spent the most. Or SYSTEM."""
    callee: str
    """What it called. Empty for its own instructions."""
    spent: Spent


def resolve(image: Image, rows: Sequence[ProfileRow]) -> Profile:
    found = stacks(image, [row.frames for row in rows])
    return _summed(
        (_trimmed(places[::-1]), Spent(row.computing_s, row.waiting_s))
        for places, row in zip(found, rows, strict=True)
    )


def combined(profiles: Iterable[Profile], factor: float = 1) -> Profile:
    """Their sum, times the factor. One over the number of wakes gives the mean wake."""
    return _summed((stack, spent * factor) for profile in profiles for stack, spent in profile.items())


def by_names(profile: Profile) -> dict[tuple[str, ...], Spent]:
    """Without files and lines, which differ between two builds. For a flame graph."""
    return _summed((tuple(place.function for place in stack), spent) for stack, spent in profile.items())


def charges(profile: Profile) -> list[Charge]:
    """One for each pair of the user's function and what it called, the largest first."""
    return changes({}, profile)


def changes(base: Profile, candidate: Profile) -> list[Charge]:
    """What the candidate spends more than the base, the largest change in either direction first.

    Functions are matched by name. The line is the one that best explains the change, as `_line_of` finds it.
    """
    before, after = _by_call(base), _by_call(candidate)
    found = []
    for call in {**after, **before}:
        old, new = before.get(call, {}), after.get(call, {})
        change = sum(new.values(), Spent()) - sum(old.values(), Spent())
        caller = _line_of(new, old) if change.total_s >= 0 and new else _line_of(old, new)
        found.append(Charge(caller, call[1], change))
    return sorted(found, key=lambda one: (-abs(one.spent.total_s), one.caller.function, one.callee))


def _line_of(larger: Mapping[Place, Spent], smaller: Mapping[Place, Spent]) -> Place:
    """An edit moves lines. So each line of the smaller takes away the line nearest to it in time."""
    left = {place: spent.total_s for place, spent in larger.items()}
    excess = dict(left)
    for time_s in sorted((spent.total_s for spent in smaller.values()), reverse=True)[: len(left)]:
        nearest = min(left, key=lambda place: abs(left[place] - time_s))
        excess[nearest] -= time_s
        del left[nearest]
    return max(excess, key=excess.__getitem__)


def _by_call(profile: Profile) -> dict[tuple[str, str], dict[Place, Spent]]:
    calls: dict[tuple[str, str], dict[Place, Spent]] = defaultdict(lambda: defaultdict(Spent))
    for stack, spent in profile.items():
        depth = max((depth for depth, place in enumerate(stack) if place.is_users), default=None)
        if depth is None:
            caller, called = SYSTEM, [place for place in stack if place != SYSTEM]
        else:
            caller, called = stack[depth], list(stack[depth + 1 :])
        calls[caller.function, called[0].function if called else ""][caller] += spent
    return calls


def _trimmed(stack: Sequence[Place]) -> Stack:
    """Without the frames that every stack starts with. An interrupt stays on top of what it interrupted."""
    names = [place.function for place in stack]
    first_users = next((depth for depth, place in enumerate(stack) if place.is_users), None)
    # Turns of `loop` that were skipped have only the task's function outside it.
    if first_users is not None and (_SKETCH_STARTS in names[:first_users] or first_users <= 1):
        kept = stack[first_users:]
    else:
        kept = [SYSTEM, *stack[names.index(_SYSTEM_STARTS) + 1 if _SYSTEM_STARTS in names else 0 :]]
    # The lines of others' code would only split one function's time over many stacks.
    return tuple(place if place.is_users else replace(place, line=0) for place in kept)


def _summed(parts: Iterable[tuple[_Key, Spent]]) -> dict[_Key, Spent]:
    sums: dict[_Key, Spent] = defaultdict(Spent)
    for key, spent in parts:
        sums[key] += spent
    return dict(sums)
