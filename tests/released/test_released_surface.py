"""A program written against the first release keeps working: names may be added, but never removed.

`surface.json` is what `describe.py` found in that release. Add to it after a release, and remove nothing.
"""

import json
from pathlib import Path

import pytest

from tests.released.describe import REQUIRED, arguments
from tests.support.projects import Project

HERE = Path(__file__).parent


def breaks(released, today):
    """The ways in which a call that suited the released arguments could now fail, or mean something else."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(today)}
    for place, (name, kind, default) in enumerate(released):
        if name not in now:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = now.pop(name)
        if new_kind != kind and not (kind.endswith("ONLY") and new_kind == "POSITIONAL_OR_KEYWORD"):
            yield f"{name} was {kind}, and is now {new_kind}"
        if kind == "POSITIONAL_OR_KEYWORD" and new_place != place:
            yield f"{name} has moved"
        if default not in (REQUIRED, new_default):
            yield f"the default of {name} was {default}, and is now {new_default}"
    for name, (_, kind, default) in now.items():
        if default == REQUIRED and not kind.startswith("VAR"):
            yield f"{name} is new, and required"


def test_nothing_that_was_released_is_gone_or_changed(tmp_path):
    project = Project(tmp_path).write("test_describe.py", (HERE / "describe.py").read_text())
    result = project.pytest()
    assert result.code == 0, result.output
    released, today = (json.loads((folder / "surface.json").read_text()) for folder in (HERE, tmp_path))
    assert [name for name in released if name not in today] == []
    assert [
        f"{name}: {one}" for name in released for one in breaks(released[name] or [], today[name] or [])
    ] == []


@pytest.mark.parametrize(
    ("today", "complaint"),
    [
        (lambda a, b=1, *, c=2: None, None),
        (lambda a=0, b=1, d=3, c=2, **more: None, None),
        (lambda a, b=1: None, "c is gone"),
        (lambda a, d=3, b=1, *, c=2: None, "b has moved"),
        (lambda a, *, b=1, c=2: None, "b was POSITIONAL_OR_KEYWORD, and is now KEYWORD_ONLY"),
        (lambda a, b=5, *, c=2: None, "the default of b was 1, and is now 5"),
        (lambda a, b=1, *, c=2, d: None, "d is new, and required"),
    ],
)
def test_additions_pass_and_other_changes_do_not(today, complaint):
    released = arguments(lambda a, b=1, *, c=2: None)
    assert list(breaks(released, arguments(today))) == ([complaint] if complaint else [])
