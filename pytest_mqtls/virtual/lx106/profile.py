"""From the emulated chip's profile, which holds addresses, to one of functions, files and lines."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_mqtls.profiles import SYSTEM, Place, Profile, Spent, Stack, summed
from pytest_mqtls.virtual.lx106.image import Image
from pytest_mqtls.virtual.lx106.places import stacks
from pytest_mqtls.virtual.lx106.results import ProfileRow

_SKETCH_STARTS = "loop_wrapper"
_SYSTEM_STARTS = "call_user_start"


def resolve(image: Image, rows: Sequence[ProfileRow]) -> Profile:
    found = stacks(image, [row.frames for row in rows])
    return summed(
        (_trimmed(places[::-1]), Spent(row.computing_s, row.waiting_s))
        for places, row in zip(found, rows, strict=True)
    )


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
