"""Puts a rig together for one process. The plugin, the command line and `open_rig` all start here."""

import hashlib
import math
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.claims.results import Results
from pytest_mqtls.claims.rig import Rig
from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.gate import base_build
from pytest_mqtls.gate.comparison import Comparison
from pytest_mqtls.gate.gate import Gate
from pytest_mqtls.gate.night import Nightly
from pytest_mqtls.gate.pull_request import PullRequest
from pytest_mqtls.resources import bundled
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.parts import Parts
from pytest_mqtls.rig.spec import RigSpec
from pytest_mqtls.roles import Build
from pytest_mqtls.runners.table import RUNNERS
from pytest_mqtls.store.acceptances import read_acceptances
from pytest_mqtls.store.history import Entry, check_writable, read_nights, write_night
from pytest_mqtls.store.ledger import Ledger
from pytest_mqtls.store.runs import Run
from pytest_mqtls.system import git


@dataclass(frozen=True)
class Options:
    seed: int = 0
    trials: int | None = None
    budget_s: float | None = None
    firmware: Path | None = None
    against: str | None = None
    history: Path | None = None
    project: Path = field(default_factory=lambda: base_build.find_project(Path.cwd()))


def candidate(spec: RigSpec, options: Options) -> Build:
    """The first of: the firmware named, the rig file's image, the project's copy, the bundled one."""
    project = options.project.absolute()
    if options.firmware is not None:
        if not options.firmware.is_file() and not base_build.is_firmware(options.firmware):
            raise BadInput(f"{options.firmware} is no image, and no firmware folder with core/ in it")
        return Build(options.firmware.absolute(), project)
    if image := spec.setting("device", "image"):
        return Build(spec.base / image, project)
    return Build(
        project / "firmware" if base_build.is_firmware(project / "firmware") else bundled("firmware"), project
    )


def check(spec: RigSpec, options: Options) -> Build:
    """Refuses bad options and damaged files before anything is measured or written."""
    build = candidate(spec, options)
    if options.against is not None and options.history is not None:
        raise BadInput("a gate compares with a base or with a history: give only one of the two")
    if options.against is not None:
        base_build.check(options.against, build.project)
    if options.history is not None:
        read_nights(options.history)
        check_writable(options.history)
    if options.against is not None or options.history is not None:
        read_acceptances(build.project)
    return build


def start_run(specs: Sequence[RigSpec], out: Path | None, options: Options) -> Run:
    settings = [
        (spec.name, role, one.kind, one.settings.model_dump_json())
        for spec in specs
        for role, one in spec.choices.items()
    ]
    # A night never resumes another: the history needs each one's own trials.
    night = secrets.token_hex() if options.history else ""
    setup = hashlib.sha256(f"{settings}{night}".encode()).hexdigest()[:16]
    try:
        commit = git.find(options.project, "HEAD")
    except RigFault:
        if options.history:  # a later night builds its reference from this commit
            raise
        commit = None
    return Run(out, rig=", ".join(spec.name for spec in specs), setup=setup, seed=options.seed, commit=commit)


def record_night(run: Run, spec: RigSpec, options: Options, metrics: dict[str, Entry]) -> None:
    if options.history is not None and metrics:
        # Only firmware that has run a Scenario is known to be ours. A user's own image may hold secrets.
        ran_ours = any(RUNNERS[trial.workload["kind"]].runs_firmware for trial in run.ledger.trials)
        write_night(
            options.history,
            spec.name,
            metrics,
            commit=run.summary["commit"],
            firmware=candidate(spec, options).firmware if ran_ours else None,
            acceptances=list(read_acceptances(options.project)),
        )


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Makes SIGTERM unwind like Ctrl-C. By default it would skip every teardown."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class Station:
    """One process's hold on one rig."""

    def __init__(
        self,
        spec: RigSpec,
        options: Options,
        ledger: Ledger,
        logs: Path,
        announce: Callable[[str], None] = lambda text: None,
        progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.build = candidate(spec, options)
        self._stack = ExitStack()
        self._stack.enter_context(sigterm_interrupts())
        scratch = Path(tempfile.gettempdir(), f"mqtls-base-{secrets.token_hex(8)}")  # made only by a gate
        self._stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        self.parts = Parts(spec, logs, announce)
        self._stack.callback(self.parts.close)
        budget_s = math.inf if options.budget_s is None else options.budget_s
        self.loop = Loop(
            self.parts.runner, ledger, spec.name, options.seed, options.trials, budget_s, progress
        )
        comparison, compare = Comparison(self.loop, self.build), None
        if options.against is not None:
            compare = PullRequest(comparison, options.against, scratch).decide
        elif options.history is not None:
            compare = Nightly(comparison, options.history, scratch, self._identity).decide
        self.rig = Rig(self.loop, self.build, Gate(compare))

    def take_results(self) -> Results:
        """What has been measured and decided since the last call."""
        return self.loop.journal.take()

    def _identity(self, roles: Collection[str]) -> dict[str, dict[str, str]]:
        return {role: found for role, found in self.parts.identity().items() if role in roles}

    def close(self) -> None:
        self._stack.close()


@contextmanager
def measuring(
    rig: Path | None, out: Path | None, options: Options, **callbacks: Any
) -> Iterator[tuple[Station, Run]]:
    """A whole run in this process: its folder, and the rig while it lasts."""
    spec = rigfile.load(rig)
    check(spec, options)
    run = start_run([spec], out, options)
    finished = False
    try:
        station = Station(spec, options, run.ledger, run.folder / "logs", **callbacks)
        try:
            yield station, run
            finished = True
        finally:
            run.summary["parts"] = {spec.name: station.parts.identity()}
            results = station.take_results()
            run.summary["verdicts"] = [
                {"test": None, "claim": None, **answer.finding.record()} for answer in results.shown
            ]
            if results.spoiled:
                run.spoil()
            station.close()
            record_night(run, spec, options, results.tonight)
    finally:
        run.close(finished=finished)


@contextmanager
def open_rig(
    file: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    trials: int | None = None,
    firmware: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    against: str | None = None,
    history: str | os.PathLike[str] | None = None,
) -> Iterator[Rig]:
    """What the `rig` fixture gives, without pytest. The arguments are those of the pytest options."""
    options = Options(seed, trials, None, _path(firmware), against, _path(history))
    with measuring(_path(file), _path(out), options) as (station, _):
        yield station.rig


def _path(given: str | os.PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given)
