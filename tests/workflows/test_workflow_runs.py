"""Each workflow's own commands, on a scratch repository. The virtual rig stands in for the board."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_mqtls.cli import main
from pytest_mqtls.resources import bundled
from pytest_mqtls.store.history import read_nights
from tests.support import firmware_changes
from tests.support.projects import IMPORTS, Project
from tests.support.sensor import port_command
from tests.workflows.actions import Actions

pytestmark = pytest.mark.heavy

FORK = "stranger/project"
GATE = """
@pytest.mark.gate
def test_awake_time(rig):
    assert rig.metric("awake_time", Scenario("odp")).not_regressed(0.02)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    assert CliRunner().invoke(main, ["init", str(project.folder)]).exit_code == 0
    chip = (project.folder / "hil_tests/lx106.toml").read_text()
    shutil.rmtree(project.folder / "hil_tests")
    project.write("hil_tests/lx106.toml", f"{chip}build = {json.dumps(port_command())}\n")  # for PlatformIO
    project.write("hil_tests/test_gate.py", IMPORTS + GATE)
    # The real script has tests of its own, and would install again in every job.
    project.write(".github/mqtls-install", f'echo {Path(sys.executable).parent} >>"$GITHUB_PATH"')
    project.commit()
    return project


@pytest.fixture
def actions(tmp_path, project, github):
    return Actions(tmp_path, project.folder, bundled(".github") / "workflows")


def slow_down(project):
    firmware_changes.apply(project, firmware_changes.pause_before_publishing(300))
    return project.commit()


def propose(project, change):
    """As GitHub keeps a fork's pull request: on no branch, and with a trial merge."""
    project.git("checkout", "-q", "--detach", "main")
    commit = change(project)
    project.git("update-ref", "refs/pull/1/head", commit)
    project.git("checkout", "-q", "--detach", "main")
    project.git("merge", "-q", "--no-ff", "--no-edit", commit)
    project.git("update-ref", "refs/pull/1/merge", "HEAD")
    project.git("checkout", "-q", "main")
    return commit


def gate_and_comment(actions, commit):
    gate = actions.start("mqtls-gate.yml", "refs/pull/1/merge")
    event = {
        "event": "pull_request",
        "id": gate.id,
        "head_sha": commit,
        "head_repository__full_name": FORK,
        "conclusion": gate.results["gate"],
    }
    context = {f"github__event__workflow_run__{key}": value for key, value in event.items()}
    comment = actions.start("mqtls-comment.yml", **context)
    assert comment.results == {"comment": "success"}, comment.log
    return gate


def test_a_fork_gets_one_comment_that_follows_its_commits(project, actions, github):
    pull = github.open_pull(propose(project, slow_down), FORK)
    gate = gate_and_comment(actions, pull["head"]["sha"])
    assert gate.results == {"gate": "failure"}, gate.log
    assert "| regressed |" in gate.summary, gate.log
    assert gate.summary == (actions.artifact(gate.id, "mqtls-run") / "summary.md").read_text()
    assert github.comments[0]["body"].endswith(gate.summary)

    pull["head"]["sha"] = propose(project, Project.commit)
    gate = gate_and_comment(actions, pull["head"]["sha"])
    assert gate.results == {"gate": "success"}, gate.log
    [comment] = github.comments
    assert "| holds |" in comment["body"]
    assert 0 < comment["body"].index("on lx106: passed") < comment["body"].index("on virtual: passed")

    pull["head"]["sha"] = propose(project, lambda it: it.write(".github/mqtls-install", "exit 1").commit())
    gate_and_comment(actions, pull["head"]["sha"])
    [comment] = github.comments
    assert "mqtls/virtual: failure" in comment["body"]
    assert "left no summary" in comment["body"]


def test_the_rig_runs_the_commit_that_was_named_and_no_other(project, actions, github):
    commit = propose(project, slow_down)
    # Main moves on and gets as slow, so against its tip the pull request would look harmless.
    slow_down(project.write("news.txt", "another commit"))
    pull = github.open_pull(commit, FORK)
    run = actions.start("mqtls-rig.yml", inputs__commit=commit)
    assert run.results == {"check": "success", "gate": "failure", "comment": "success"}, run.log
    assert "| regressed |" in github.comments[0]["body"]
    assert f"Commit {commit[:12]}" in run.summary
    assert github.statuses == [(commit, "mqtls/rig", "failure")]

    pull["head"]["sha"] = propose(project, Project.commit)
    run = actions.start("mqtls-rig.yml", inputs__commit=commit)
    assert run.results == {"check": "failure", "gate": "skipped", "comment": "skipped"}, run.log


def test_a_runner_that_names_no_rig_does_not_pass_the_virtual_one_off_as_its_board(project, actions, github):
    actions.rig, commit = None, propose(project, Project.commit)
    github.open_pull(commit, FORK)
    assert "MQTLS_RIG" in actions.start("mqtls-rig.yml", inputs__commit=commit).log
    assert github.statuses == [(commit, "mqtls/rig", "failure")]


def night(actions, event="schedule", switch="true", branch="main", first_night=False):
    return actions.start(
        "mqtls-nightly.yml",
        github__event_name=event,
        github__ref_name=branch,
        github__event__repository__default_branch="main",
        vars__MQTLS_NIGHTLY=switch,
        inputs__first_night=first_night,
    )


def test_a_red_night_is_kept_too(project, actions):
    unasked = night(actions)
    assert unasked.results["measure"] == "failure"
    assert "first night" in unasked.log
    first = night(actions, "workflow_dispatch", switch="", first_night=True)
    assert first.results == {"measure": "success", "keep": "success"}, first.log
    assert "baseline" in first.summary
    slow_down(project)
    second = night(actions)
    assert second.results == {"measure": "failure", "keep": "success"}, second.log
    assert (actions.artifact(second.id, "mqtls-run") / "report.html").exists()
    project.git("checkout", "-q", "mqtls-history")
    statuses = [entry["status"] for one in read_nights(project.folder) for entry in one["metrics"].values()]
    assert statuses == ["reference", "regressed"]


@pytest.mark.parametrize("why", [{"switch": ""}, {"event": "workflow_dispatch", "branch": "other"}])
def test_no_night_before_it_is_turned_on_or_on_another_branch(actions, why):
    assert set(night(actions, **why).results.values()) == {"skipped"}


@pytest.mark.parametrize(("code", "result"), [(0, "success"), (1, "failure")])
def test_ci_ends_as_its_script_does(project, actions, code, result):
    project.write(".ci/run", f"exit {code}").commit()
    assert actions.start("ci.yml").results == {"test": result}
