import base64

import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.store import history_branch
from pytest_mqtls.store.history import read_nights, write_night
from tests.support.projects import Project

ENTRY = {"name": "m", "value": 1, "u": 0, "unit": "J", "modelled": True, "status": "reference", "segment": ""}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    project.commit()
    project.git("init", "-q", "--bare", "../origin")
    project.git("remote", "add", "origin", "../origin")
    return project


def add_night(folder, rig):
    return write_night(folder, rig, {"m": ENTRY}, commit=None, firmware=None, acceptances=[])


def rigs_on_the_branch(project):
    history_branch.fetch(project.folder, project.folder.parent / "check")
    return sorted(night["rig"] for night in read_nights(project.folder.parent / "check"))


@pytest.mark.parametrize("earlier", [[], ["earlier"]])
def test_a_second_writer_between_fetch_and_push_loses_nothing(project, tmp_path, monkeypatch, earlier):
    for rig in (*earlier, "one", "two"):
        add_night(tmp_path / rig, rig)
    for rig in earlier:
        history_branch.push(project.folder, tmp_path / rig)
    run = history_branch._Repository.run

    def overtaken(self, *arguments, **more):
        if arguments[0] == "push":
            monkeypatch.setattr(history_branch._Repository, "run", run)
            history_branch.push(project.folder, tmp_path / "two")
        return run(self, *arguments, **more)

    monkeypatch.setattr(history_branch._Repository, "run", overtaken)
    assert history_branch.push(project.folder, tmp_path / "one") == 1
    assert rigs_on_the_branch(project) == [*earlier, "one", "two"]
    assert (project.git("status", "--short"), project.git("branch", "-a")) == ("", "* main")


def test_a_push_only_adds_nights_and_builds(project, tmp_path):
    folder = tmp_path / "history"
    assert history_branch.fetch(project.folder, folder) == 0
    night = add_night(folder, "first")
    assert history_branch.push(project.folder, folder) == 1
    night.write_text(night.read_text().replace("first", "edited"))
    (folder / "stray").touch()
    assert history_branch.push(project.folder, folder) == 0
    assert rigs_on_the_branch(project) == ["first"]


def test_a_damaged_night_is_not_pushed(project, tmp_path):
    add_night(tmp_path / "history", "rig").write_text("{")
    with pytest.raises(BadInput, match="cut short"):
        history_branch.push(project.folder, tmp_path / "history")
    assert rigs_on_the_branch(project) == []


def test_a_refused_push_says_why(project, tmp_path):
    hook = tmp_path / "origin/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho the branch is protected; exit 1\n")
    hook.chmod(0o755)
    add_night(tmp_path / "history", "rig")
    with pytest.raises(BadInput, match="the branch is protected"):
        history_branch.push(project.folder, tmp_path / "history")


def test_an_origin_that_refuses_the_token_is_not_a_first_night(project, tmp_path, github):
    project.git("remote", "set-url", "origin", f"{github.url}/owner/project")
    with pytest.raises(BadInput, match="403"):
        history_branch.fetch(project.folder, tmp_path / "history", "word")
    assert base64.b64decode(github.logins[0].removeprefix("Basic ")) == b"x-access-token:word"


def test_a_fetch_replaces_no_file(project):
    with pytest.raises(BadInput, match="not empty"):
        history_branch.fetch(project.folder, project.folder)
