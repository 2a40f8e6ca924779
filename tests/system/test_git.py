import os

import pytest

from pytest_mqtls.errors import RigFault
from pytest_mqtls.system import git


@pytest.fixture
def repository(tmp_path):
    git.run(tmp_path, "init", "-q", "-b", "main")
    (tmp_path / "file").write_text("text")
    git.run(tmp_path, "add", "file")
    git.run(tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "First")
    return tmp_path


def stand_in_for_git(folder, script, monkeypatch):
    (folder / "git").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.mark.parametrize(
    "name", ["other", "HEAD~1", "HEAD:./other", "@{upstream}", "HEAD@{9}", "--help", "HEAD^{tree}^{commit}"]
)
def test_what_is_not_there_is_none(repository, name):
    assert git.find(repository, "HEAD:./file")
    assert git.find(repository, name) is None


def test_a_folder_outside_any_repository_is_none(tmp_path):
    assert git.find(tmp_path, "HEAD") is None
    assert git.find(tmp_path / "absent", "HEAD") is None


def test_an_unknown_revision_is_no_ancestor(repository):
    assert git.is_ancestor(repository, "main", "HEAD")
    assert not git.is_ancestor(repository, "0123456789" * 4, "HEAD")
    assert not git.is_ancestor(repository, "sha256:0123", "HEAD")


def test_a_damaged_repository_is_a_fault_and_not_a_missing_revision(repository):
    commit = git.find(repository, "HEAD")
    stored = repository / ".git/objects" / commit[:2] / commit[2:]
    stored.unlink()
    stored.write_text("damaged")
    with pytest.raises(RigFault, match="git rev-parse failed"):
        git.find(repository, "HEAD^{commit}")


@pytest.mark.parametrize(("script", "said"), [("exec sleep 30", "did not finish"), ("kill -9 $$", "-9")])
def test_a_git_that_hangs_or_is_killed_is_a_fault(tmp_path, monkeypatch, script, said):
    stand_in_for_git(tmp_path, script, monkeypatch)
    monkeypatch.setattr(git, "LIMIT_S", 1)
    with pytest.raises(RigFault, match=said):
        git.find(tmp_path, "HEAD")


def test_git_need_be_installed_only_inside_a_checkout(repository, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert git.find(tmp_path_factory.mktemp("plain"), "HEAD") is None
    with pytest.raises(RigFault, match="apt-get install git"):
        git.find(repository, "HEAD")
