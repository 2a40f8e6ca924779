"""Where a firmware's time went: by call stack, and by the user's own calling function.

Waiting is idling in `delay`, polling, and busy waits such as for the flash or the UART.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar


@dataclass(frozen=True)
class Place:
    function: str
    file: str = ""
    """The user's from the project's folder, and others' without any. Empty if it was built without -g."""
    line: int = 0
    is_users: bool = False
    """Written for this firmware, and not part of the core or a library."""

    def __str__(self) -> str:
        return f"`{self.function}` ({self.file}:{self.line})" if self.file else f"`{self.function}`"


Stack = tuple[Place, ...]
"""The outermost first."""

SYSTEM = Place("(system)")
"""What the sketch's functions did not call: the boot, lwIP's timers, the frames received, the last idling."""

_Key = TypeVar("_Key")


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


def combined(profiles: Iterable[Profile], factor: float = 1) -> Profile:
    """Their sum, times the factor. One over the number of wakes gives the mean wake."""
    return summed((stack, spent * factor) for profile in profiles for stack, spent in profile.items())


def by_names(profile: Profile) -> dict[tuple[str, ...], Spent]:
    """Without files and lines, which differ between two builds. For a flame graph."""
    return summed((tuple(place.function for place in stack), spent) for stack, spent in profile.items())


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


def summed(parts: Iterable[tuple[_Key, Spent]]) -> dict[_Key, Spent]:
    sums: dict[_Key, Spent] = defaultdict(Spent)
    for key, spent in parts:
        sums[key] += spent
    return dict(sums)
