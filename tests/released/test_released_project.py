"""A project that the first release's `mqtls init` made runs against today's package."""

import shutil
from pathlib import Path

import pytest

from tests.support.projects import Project

RELEASED_TESTS = 242
PUBLISH = "publisher_publish(progress.index, deadline);"
PAUSE = "for (struct deadline pause = deadline_in(900 * MILLISECOND_US); deadline_wait(pause);) {}\n"


@pytest.fixture
def project(tmp_path):
    shutil.copytree(Path(__file__).with_name("project"), tmp_path / "project")
    return Project(tmp_path / "project")


def outcomes(result):
    return [verdict["outcome"] for verdict in result.summary["verdicts"]]


def test_all_its_tests_are_collected(project):
    result = project.pytest("hil_tests", "--collect-only", "-q", "--strict-markers")
    assert result.code == 0, result.output
    assert f"{RELEASED_TESTS} tests collected" in result.output


def test_its_claims_hold_with_its_rig_file(project):
    result = project.pytest("hil_tests", "--rig=rig.toml", "--loss=0.15", "-k", "P11")
    assert result.code == 0, result.output
    assert set(outcomes(result)) == {"holds"}


def test_its_gate_passes_a_harmless_change_to_its_firmware_and_stops_a_pause(project):
    gate = ("hil_tests", "-m", "gate", "-k", "awake_time", "--mqtls-against=HEAD")
    project.commit()
    project.edit("firmware/core/workload.c", "deliver_message", "send_reading")
    result = project.pytest(*gate)
    assert (result.code, outcomes(result)) == (0, ["holds"] * 2), result.output
    project.edit("firmware/core/workload.c", PUBLISH, PAUSE + PUBLISH)
    result = project.pytest(*gate)
    assert (result.code, outcomes(result)) == (1, ["regressed"] * 2), result.output
