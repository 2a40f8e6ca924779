"""The package as a user installs it: a wheel, in a venv that lacks the development tools."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.projects import Project

ROOT = Path(__file__).parents[2]
# Everything that pip needs is linked in, so it needs no index. Its "no" options are read inverted.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def run(command, folder, venv=None, **more):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    if venv:
        environment["PATH"] = os.pathsep.join([str(venv / "bin"), "/usr/sbin", os.defpath])
    return subprocess.run(
        command, shell=isinstance(command, str), cwd=folder, env=environment | OFFLINE | more,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=1800,
    )  # fmt: skip


def output_of(*arguments, **more):
    done = run(*arguments, **more)
    assert done.returncode == 0, done.stdout
    return done.stdout


def needs(package, extras=()):
    listed = map(Requirement, package.requires or ())
    return [
        one
        for one in listed
        if not one.marker or any(one.marker.evaluate({"extra": e}) for e in ("", *extras))
    ]


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("source"))
    for name in output_of("git ls-files --cached --others --exclude-standard", ROOT).splitlines():
        if (ROOT / name).is_file():
            (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, project.folder / name)
    project.commit()
    return project


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # By way of the sdist, which must hold the data too.
    output_of([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder], repository.folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def declared(wheel):
    [metadata] = [one for one in zipfile.Path(wheel).iterdir() if one.name.endswith(".dist-info")]
    return needs(PathDistribution(metadata))


@pytest.fixture(scope="session")
def new_venv(declared):
    """Makes a venv with the declared dependencies, linked from ours, and none of the development tools."""
    entries, seen, todo = set(), set(), [*declared, Requirement("pip"), Requirement("hatchling")]
    while todo:
        wanted = todo.pop()
        if (key := (wanted.name, *wanted.extras)) not in seen:
            seen.add(key)
            package = distribution(wanted.name)
            entries |= {package.locate_file(file.parts[0]) for file in package.files if file.parts[0] != ".."}
            todo += needs(package, wanted.extras)

    def make(venv):
        output_of([sys.executable, "-m", "venv", "--without-pip", venv], ROOT)
        for entry in entries:
            Path(sysconfig.get_path("purelib", vars={"base": venv}), entry.name).symlink_to(entry)
        (venv / "bin/pytest").write_text(f"#!{venv}/bin/python\nimport pytest\nexit(pytest.console_main())\n")
        (venv / "bin/pytest").chmod(0o755)
        return venv

    return make
