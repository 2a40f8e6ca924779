"""Progress lines come by the wall clock, in the middle of whatever pytest is printing."""

import re

import pytest

from tests.support.projects import Project

TESTS = """
def test_holds(rig):
    assert rig.metric("awake_time", Scenario("odp")).less_than(6)

def test_refuted(rig):
    assert rig.metric("awake_time", Scenario("odp", qos=1)).less_than(1)
"""
NO_WAIT = """
from pytest_mqtls.plugin import progress
progress._FIRST_TICK_S = 0
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, TESTS).write("conftest.py", NO_WAIT)


@pytest.mark.parametrize("options", [[], ["-s"]])
def test_an_outcome_stays_beside_the_name_of_its_test(project, options):
    result = project.pytest("-v", "--mqtls-trials=6", *options)
    assert re.search(r"^mqtls: 0 of 2 tests done, about .+ of rig time left; now ", result.output, re.M)
    assert re.search(r"^mqtls: 1 of 2 tests done, about .+ left; now ", result.output, re.M)
    assert (result.word("test_holds"), result.word("test_refuted")) == ("PASSED", "FAILED")


def test_progress_has_lines_of_its_own_between_the_letters(project):
    output = project.pytest("--mqtls-trials=6").output
    assert output.count("\nmqtls: 1 of 2 tests done") == output.count("1 of 2 tests done") > 0


def test_a_quiet_run_shows_no_progress(project):
    output = project.pytest("-q", "--mqtls-trials=6").output
    assert "1 failed, 1 passed" in output
    assert "tests done" not in output
