"""Says how long a run should take, and then how much of that is left."""

import time
from collections.abc import Mapping
from contextlib import nullcontext

import pytest

from pytest_mqtls.units import duration

_FIRST_TICK_S, _LONGEST_TICK_S = 5, 120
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
        now_s = time.monotonic()
        if now_s - self._said_s < self._interval_s or self._config.get_verbosity() < 0:
            return
        self._said_s, self._interval_s = now_s, min(2 * self._interval_s, _LONGEST_TICK_S)
        elapsed_s, expected_s = now_s - self._started_s, self._expected_s(self._left)
        if self._done_s:
            left = f"about {duration(expected_s * elapsed_s / self._done_s)} left"
        else:
            left = f"about {duration(expected_s / self._workers)} of rig time left"
        self.say(f"{self._total - len(self._left)} of {self._total} tests done, {left}; now {doing}")

    def say(self, text: str, prefix: str = "mqtls: ") -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        if terminal is not None:
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                # After this pytest prints the running test's name again, beside its outcome.
                terminal.ensure_newline()
                terminal.write("\n" if self._config.get_terminal_writer().width_of_current_line else "")
                terminal.write(f"{prefix}{text}\n", flush=True)

    def save(self) -> None:
        if self._cache:
            self._cache.set(self._key, self._known_s | self._found_s)

    def _expected_s(self, tests: set[str]) -> float:
        trials = self._config.getoption("mqtls_trials") or _USUAL_TRIALS
        guess_s = 2 * trials * self._config.getoption("mqtls_period")
        guesses_s = {True: guess_s, False: _USUAL_HOST_TEST_S}
        return float(sum(self._known_s.get(test, guesses_s[self._on_device[test]]) for test in tests.copy()))
