"""What `mqtls bisect` adds to each pytest that it runs. No other run loads it."""

import json
from pathlib import Path

import pytest

from pytest_mqtls.plugin.fixtures import uses_rig


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--mqtls-commit", help="take the firmware from this commit, not from the checkout")
    parser.addoption("--mqtls-only", type=Path, help="a JSON list of the tests to run, or an empty one")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Unless -m says otherwise, a search runs the gates, or all of the rig's tests if none is one."""
    wanted = set(json.loads(config.getoption("mqtls_only").read_text()))
    ours = [item for item in items if uses_rig(item) and (not wanted or item.nodeid in wanted)]
    gates = [item for item in ours if item.get_closest_marker("gate")]
    items[:] = ours if wanted or config.getoption("markexpr") else gates or ours
