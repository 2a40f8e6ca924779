"""`summary.json`: what a run decided. The reports are made from this and the trials."""

from typing import Any, NotRequired, TypedDict


class Undecided(TypedDict):
    """A test that ended with no verdict."""

    test: str
    status: str
    message: str


class Summary(TypedDict):
    format: int
    rig: str
    seed: int
    trials: int
    rig_seconds: float
    finished: bool
    started: str
    setup: str | None
    """A run with the same set-up and seed may resume this one."""
    commit: str | None
    versions: dict[str, str]
    firmware: list[str]
    """The hashes of the builds that ran."""
    parts: dict[str, dict[str, dict[str, str]]]
    """By rig and role."""
    verdicts: list[dict[str, Any]]
    """Each is a `Finding.record()`, with the test and the claim that asked for it."""
    undecided: NotRequired[list[Undecided]]
    exit_code: NotRequired[int]
    closing: NotRequired[list[str]]
    """Why the exit code is what it is."""
