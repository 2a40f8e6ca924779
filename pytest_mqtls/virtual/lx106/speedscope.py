"""A profile in the file format of speedscope, a viewer of flame graphs."""

import json
from collections.abc import Callable

from pytest_mqtls.profiles import Place, Profile, Spent

_VIEWS: dict[str, Callable[[Spent], float]] = {
    "all the time awake": lambda spent: spent.total_s,
    "computing": lambda spent: spent.computing_s,
    "waiting": lambda spent: spent.waiting_s,
}


def speedscope(profile: Profile, name: str) -> str:
    """The stacks are sorted by name, so the viewer's "Time Order" is not that of the run."""
    stacks = sorted(profile, key=lambda stack: [(place.function, place.file, place.line) for place in stack])
    places = dict.fromkeys(place for stack in stacks for place in stack)
    numbers = {place: number for number, place in enumerate(places)}

    def view(title: str, time_s: Callable[[Spent], float]) -> dict[str, object]:
        weights_ns = {stack: ns for stack in stacks if (ns := round(time_s(profile[stack]) * 1e9))}
        return {
            "type": "sampled",
            "name": f"{name}: {title} (modelled)",
            "unit": "nanoseconds",
            "startValue": 0,
            "endValue": sum(weights_ns.values()),
            "samples": [[numbers[place] for place in stack] for stack in weights_ns],
            "weights": list(weights_ns.values()),
        }

    content = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "pytest-mqtls",
        "name": name,
        "shared": {"frames": [_frame(place) for place in places]},
        "profiles": [view(title, time_s) for title, time_s in _VIEWS.items()],
    }
    return json.dumps(content, separators=(",", ":")) + "\n"


def _frame(place: Place) -> dict[str, object]:
    fields = {"name": place.function, "file": place.file, "line": place.line}
    return {key: value for key, value in fields.items() if value}
