"""Says how long a run should take, and then how much of that is left."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import pytest

from pytest_mqtls.units import duration

_FIRST_TICK_S, _LONGEST_TICK_S = 5, 120
_LONGEST_SILENCE_S = 600
"""After this long a log's row of dots is broken after all, since CI services end a job that seems dead."""
_REWRITE_S = 0.5
# Down and up again makes room at the screen's foot. The cursor's place is saved, and restored at the end.
_ON_THE_LINE_BELOW = "\x1bD\x1bM\x1b7\r\n{}\x1b[K\x1b8"
_ERASE_BELOW = "\x1b[J"
_USUAL_TRIALS = 240
_USUAL_HOST_TEST_S = 5


class Progress:
    def __init__(self, config: pytest.Config, tests: Mapping[str, bool], workers: int) -> None:
        self._config = config
        self._workers = workers
        self._on_device = tests
        self._left = set(tests)
        self._total = len(tests)
        self._cache = getattr(config, "cache", None)
        sizes = "-".join(str(config.getoption(f"mqtls_{name}")) for name in ("trials", "period", "full"))
        self._key = f"mqtls/rig-seconds-{sizes}"
        self._known_s: dict[str, float] = self._cache.get(self._key, {}) if self._cache else {}
        self._started_s = self._said_s = time.monotonic()
        self._interval_s = float(_FIRST_TICK_S)
        self._found_s: dict[str, float] = {}
        self._done_s = 0.0
        self._doing = self._file = ""
        self._shown = False

    def forecast(self) -> str:
        unknown = sum(test not in self._known_s for test in self._left)
        basis = f"a guess for {unknown} of {self._total} tests" if unknown else "as these tests last took"
        budget_s = self._config.getoption("mqtls_budget")
        bound = f"; the budget stops it at {duration(budget_s)}" if budget_s is not None else ""
        return f"about {duration(self._expected_s(self._left) / self._workers)} ({basis}){bound}"

    def finished(self, test: str, rig_seconds: float | None) -> None:
        """None for a test that did not run to its end, and so tells nothing about the next run."""
        self._done_s += self._expected_s({test} & self._left)
        self._left.discard(test)
        if rig_seconds is not None:
            self._found_s[test] = self._found_s.get(test, 0.0) + rig_seconds

    def tick(self, doing: str) -> None:
        self._doing = doing
        terminal, silent_s = self._terminal(), time.monotonic() - self._said_s
        if terminal is None or self._config.get_verbosity() < 0:
            return
        if self._rewrites(terminal):
            if silent_s >= _REWRITE_S:
                self._rewrite()
        elif silent_s >= (_LONGEST_SILENCE_S if self._is_mid_line() else self._interval_s):
            self.say(self._status())

    def between_tests(self, test: str) -> None:
        """A log gets its line of progress where pytest is about to start a new line anyway."""
        terminal, file = self._terminal(), test.partition("::")[0]
        new_file, self._file = file != self._file, file
        due = self._doing and time.monotonic() - self._said_s >= self._interval_s
        if terminal is None or not due or self._rewrites(terminal) or self._config.get_verbosity() < 0:
            return
        if self._workers == 1 and (new_file or self._config.get_verbosity() > 0):
            self.say(self._status(), end="")

    def say(self, text: str, prefix: str = "mqtls: ", end: str = "\n") -> None:
        if terminal := self._terminal():
            self.erase()
            with self._uncaptured():
                # After this pytest prints the running test's name again, beside its outcome.
                terminal.ensure_newline()
                terminal.write("\n" * self._is_mid_line() + prefix + text + end, flush=True)

    def erase(self) -> None:
        """Clears the line of progress before pytest writes more."""
        if self._shown:
            self._shown = False
            self._write_unseen(_ERASE_BELOW)

    def _status(self) -> str:
        now_s = time.monotonic()
        self._said_s, self._interval_s = now_s, min(2 * self._interval_s, _LONGEST_TICK_S)
        elapsed_s, expected_s = now_s - self._started_s, self._expected_s(self._left)
        if self._done_s:
            left = f"about {duration(expected_s * elapsed_s / self._done_s)} left"
        else:
            left = f"about {duration(expected_s / self._workers)} of rig time left"
        return f"{self._total - len(self._left)} of {self._total} tests done, {left}; now {self._doing}"

    def _rewrite(self) -> None:
        # A line that wrapped would leave the cursor's saved place behind.
        printable = "".join(char if " " <= char <= "~" else "?" for char in f"mqtls: {self._status()}")
        self._shown = True
        self._write_unseen(_ON_THE_LINE_BELOW.format(printable[: shutil.get_terminal_size().columns - 1]))

    def _write_unseen(self, text: str) -> None:
        """Past pytest's writer, which would count it into the width of its row of dots."""
        with self._uncaptured():
            self._config.get_terminal_writer().flush()
            sys.stdout.write(text)
            sys.stdout.flush()

    def _terminal(self) -> pytest.TerminalReporter | None:
        return cast(
            "pytest.TerminalReporter | None", self._config.pluginmanager.get_plugin("terminalreporter")
        )

    def _uncaptured(self) -> AbstractContextManager[object]:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()

    def _rewrites(self, terminal: pytest.TerminalReporter) -> bool:
        return bool(terminal.isatty) and os.environ.get("TERM") != "dumb"

    def _is_mid_line(self) -> bool:
        return self._config.get_terminal_writer().width_of_current_line > 0

    def save(self) -> None:
        if self._cache:
            self._cache.set(self._key, self._known_s | self._found_s)

    def _expected_s(self, tests: set[str]) -> float:
        trials = self._config.getoption("mqtls_trials") or _USUAL_TRIALS
        guess_s = 2 * trials * self._config.getoption("mqtls_period")
        guesses_s = {True: guess_s, False: _USUAL_HOST_TEST_S}
        return float(sum(self._known_s.get(test, guesses_s[self._on_device[test]]) for test in tests.copy()))
