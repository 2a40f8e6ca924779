"""Tests that pytest left out of a run, which a green must not seem to speak for."""

from collections.abc import Mapping

import pytest

from pytest_mqtls.plugin.results import Collected, Measured
from pytest_mqtls.store.summary import ONLY_LAST_FAILED


def notices(config: pytest.Config) -> list[str]:
    """With --lf, pytest does not even collect the other tests."""
    narrowed = config.getoption("lf", False) and config.cache.get("cache/lastfailed", None)
    return [ONLY_LAST_FAILED] if narrowed else []


def of_a_gate(config: pytest.Config, tests: Mapping[str, Collected]) -> list[Measured]:
    """The gates that were deselected, and the files that were skipped whole, which may hold some."""
    why = "this gate was left out by -m, -k, --deselect or --stepwise"
    found = [Measured(name, "deselected", why) for name, test in tests.items() if test.deselected]
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    for report in reporter.stats.get("skipped", ()) if reporter else ():
        if report.when == "collect":
            found.append(Measured(report.nodeid, "skipped", "the whole file was skipped"))
    return found
