"""The plugin's part in the process that reports: the run's folder, the closing table and the exit code."""

import os
import shlex
import threading
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.gate.base_build import find_project
from pytest_mqtls.plugin import benchmark
from pytest_mqtls.plugin.progress import Progress
from pytest_mqtls.plugin.results import Measured, measured_in
from pytest_mqtls.report import terminal, write_reports
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.session import Options, check, record_night, sigterm_interrupts, start_run
from pytest_mqtls.rig.spec import RigSpec
from pytest_mqtls.store.ledger import decode

RIG_FAULT_EXIT_CODE = 3
_SHOWN = {"inconclusive": ("?", {"yellow": True}), "rig fault": ("R", {"red": True})}


@dataclass(frozen=True)
class RigFile:
    path: Path
    text: str
    spec: RigSpec


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None


def options_of(config: pytest.Config) -> Options:
    here = config.invocation_params.dir
    firmware, history = config.getoption("mqtls_firmware"), config.getoption("mqtls_history")
    # A path among the options can move pytest's rootdir, so that counts only where an ini file fixes it.
    ini = config.inipath.parent if config.inipath and here.is_relative_to(config.inipath.parent) else None
    return Options(
        seed=config.getoption("mqtls_seed"),
        trials=config.getoption("mqtls_trials"),
        budget_s=config.getoption("mqtls_budget"),
        firmware=None if firmware is None else here / firmware,
        against=config.getoption("mqtls_against"),
        history=None if history is None else here / history,
        project=find_project(here, ini),
    )


def read_rigs(config: pytest.Config) -> list[RigFile]:
    named = config.getoption("mqtls_rig") or list(filter(None, [os.environ.get("MQTLS_RIG")]))
    paths = [Path(name) for name in named or config.getini("mqtls_rig")]
    with usage_errors():
        texts = [(path, rigfile.read_text(path)) for path in paths] or [rigfile.VIRTUAL]
        return [RigFile(path, text, rigfile.parse(text, path)) for path, text in texts]


def _check_pool(specs: Sequence[RigSpec], workers: int) -> None:
    if len({spec.name for spec in specs}) < len(specs):
        raise BadInput("each rig of a pool needs a name of its own; set `name` in the rig files")
    if workers < len(specs) or (workers > len(specs) and any(spec.physical for spec in specs)):
        raise BadInput(f"a worker holds one rig, and {len(specs)} are named: pass -n {len(specs)}")


class Recorder:
    def __init__(self, config: pytest.Config, tests: Mapping[str, bool], workers: int) -> None:
        """`tests` says of each whether it runs on the device, rather than on Linux hosts."""
        self._tests = tests
        self.rigs = read_rigs(config)
        self._config = config
        self._options = options_of(config)
        self._specs = [rig.spec for rig in self.rigs]
        out = config.getoption("mqtls_out")
        with usage_errors():
            _check_pool(self._specs, workers)
            self._builds = [check(spec, self._options) for spec in self._specs]
            self.run = start_run(self._specs, None if out is None else Path(out), self._options)
        self.progress = Progress(config, tests, workers)
        self._order = {test: number for number, test in enumerate(tests)}
        self._results: list[Measured] = []
        self._closing: list[str] = []
        self._mutex = threading.RLock()
        stack = ExitStack()
        stack.enter_context(sigterm_interrupts())
        config.add_cleanup(stack.close)
        config.pluginmanager.register(self, "mqtls-recorder")

    def header(self) -> list[str]:
        lines = []
        on_device = any(self._tests.values())
        for spec, build in zip(self._specs, self._builds, strict=True):
            parts = ", ".join(f"{role} {one.kind}" for role, one in spec.choices.items() if role != "hosts")
            device = f", {parts}, firmware {build.firmware}" * on_device
            lines.append(f"mqtls: rig {spec.name}, seed {self._options.seed}{device}")
        if on_device and any(spec.virtual or spec.setting("device", "emulated") for spec in self._specs):
            lines.append("mqtls: there is no board: the device's energy and time are modelled, not measured")
        if not all(self._tests.values()):
            lines.append("mqtls: on Linux hosts time is measured; energy is modelled where there is no meter")
        in_real_time = " on a board" * (on_device and any(spec.virtual for spec in self._specs))
        lines.append(f"mqtls: expected rig time{in_real_time}: {self.progress.forecast()}")
        if self.run.resumed:
            lines.append(
                f"mqtls: resuming the unfinished run in {self.run.folder}, with {self.run.resumed} trials"
            )
        return lines

    def take_in(self, kind: str, content: Any) -> None:
        """A message from a worker."""
        with self._mutex:
            if kind == "trials":
                self.run.ledger.merge(decode(content, "a worker's trials"))
            elif kind == "log":
                file = (self.run.folder / "logs" / content[0]).resolve()
                if file.is_relative_to(self.run.folder.resolve() / "logs"):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content[1])
            elif kind == "say":
                self.progress.say(content)
            else:
                self.progress.tick(content)

    def pytest_report_collectionfinish(self) -> list[str]:
        return self.header()

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> pytest.TestShortLogReport | None:
        status = getattr(report, "mqtls", {}).get("status")
        if status not in _SHOWN:
            return None
        letter, colour = _SHOWN[status]
        return pytest.TestShortLogReport(status, letter, (status.upper(), colour))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = measured_in(report)
        if result is None:
            return
        with self._mutex:
            self._results.append(result)
            self._results.sort(key=lambda one: self._order.get(one.test, 0))
            ended = result.status in ("", "inconclusive") and (report.passed or result.verdicts)
            whole = ended and self._options.budget_s is None
            self.progress.finished(report.nodeid, result.rig_seconds if whole else None)
            benchmark.add(self._config, result.timings)
            summary = self.run.summary
            if result.rig:
                summary["parts"].setdefault(result.rig, {}).update(result.parts)
            if result.spoiled:
                self.run.spoil()
            summary["verdicts"] = [verdict for one in self._results for verdict in one.verdicts]
            summary["undecided"] = [
                {"test": one.test, "status": one.status or "failed", "message": one.message}
                for one in self._results
                if one.message and one.status != "inconclusive"
            ]
            self.run.save()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield
        with self._mutex:
            statuses = Counter(result.status for result in self._results)
            interrupted = session.exitstatus not in (0, 1, 5)
            if not interrupted:
                session.exitstatus = self._exit_code(session, statuses)
            self.run.save()
            for spec in self._specs:
                mine = [result for result in self._results if result.rig == spec.name]
                tonight = {key: entry for result in mine for key, entry in result.tonight.items()}
                record_night(self.run, spec, self._options, tonight)
            out_of_time = any(result.out_of_time for result in self._results)
            finished = not (interrupted or statuses["rig fault"] or out_of_time)
            self.run.summary |= {"exit_code": int(session.exitstatus), "closing": list(self._closing)}
            self.run.close(finished=finished)
            write_reports(self.run.folder, self._options.history, self.run.ledger.trials)
            self.progress.save()
            self._closing.append(f"the run is in {self.run.folder}")
            worth_resuming = self.run.summary["trials"] and self.run.summary["setup"]
            if not finished and worth_resuming and not self._options.history:
                self._closing.append(f"to resume it, add --mqtls-out={shlex.quote(str(self.run.folder))}")

    def _exit_code(self, session: pytest.Session, statuses: Counter[str]) -> int:
        if statuses["rig fault"]:
            return RIG_FAULT_EXIT_CODE if session.testsfailed <= statuses["rig fault"] else 1
        policy = self._config.getoption("mqtls_inconclusive")
        undecided = [one for one in self._results if one.status == "inconclusive" and one.decides]
        if policy != "pass" and any(policy == "fail" or one.gate for one in undecided):
            self._closing.append("exit 1: inconclusive is not a pass here (see --mqtls-inconclusive)")
        if self._config.getoption("mqtls_strict") and statuses["missing part"]:
            self._closing.append("exit 1: the rig lacks a part that a test needs (--mqtls-strict)")
        if benchmark.regressed(self._config):
            self._closing.append("exit 1: by --benchmark-compare-fail")
        for test in self._never_fitting():
            self._closing.append(f"exit 1: {test} went first, and still did not fit; raise --mqtls-budget")
        gates = [one for result in self._results for one in result.verdicts if one.get("gate")]
        decided = any(one["outcome"] != "inconclusive" for one in gates)
        baseline = any(result.status == "not compared" and result.tonight for result in self._results)
        if (self._options.against or self._options.history) and not (
            decided or baseline or session.testsfailed
        ):
            self._closing.append("exit 1: the gate decided nothing")
        return 1 if self._closing else int(session.exitstatus)

    def _never_fitting(self) -> list[str]:
        """Such a test would be put off every night, above all when a regression makes it take longer."""
        tried = [one for one in self._results if one.rig_seconds or one.out_of_time]
        firsts = {one.rig: one for one in reversed(tried)}
        return [one.test for one in firsts.values() if one.out_of_time and self._options.history]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        summary = self.run.summary
        terminalreporter.section("mqtls")
        for line, outcome in terminal.verdict_table(summary, details=self._config.get_verbosity() > 0):
            terminalreporter.line(
                line, red=outcome in ("refuted", "regressed"), yellow=outcome == "inconclusive"
            )
        tests: dict[tuple[str, str], list[str]] = defaultdict(list)
        for one in summary.get("undecided", ()):
            if one["status"] != "failed":  # pytest has shown those
                tests[one["status"], one["message"]].append(one["test"])
        for (status, message), named in tests.items():
            more = f" and {len(named) - 1} more" if len(named) > 1 else ""
            terminalreporter.line(f"{status}: {message}\n  in {named[0]}{more}", red=status == "rig fault")
        for line in self._closing:
            terminalreporter.line(line)
