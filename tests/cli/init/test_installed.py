"""The first hour: an install outside the checkout, `mqtls init`, and the main job."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import PathDistribution, distribution, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.projects import Project

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[3]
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


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("source"))
    for name in output_of("git ls-files --cached --others --exclude-standard", ROOT).splitlines():
        if (ROOT / name).is_file():
            (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, project.folder / name)
    project.commit()
    return project


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # By way of the sdist, which must hold the data too.
    output_of([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder], repository.folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def declared(wheel):
    [metadata] = [one for one in zipfile.Path(wheel).iterdir() if one.name.endswith(".dist-info")]
    return needs(PathDistribution(metadata))


@pytest.fixture(scope="module")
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


def package_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.startswith("pytest_mqtls/")}


def install_as_a_job(project, temporary, new_venv):
    venv = new_venv(temporary / "mqtls-venv")
    variables = {"RUNNER_TEMP": str(temporary), "GITHUB_PATH": str(temporary / "path")}
    return run("bash .github/mqtls-install virtual", project, venv, **variables), venv


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_init_and_the_main_job(kind, wheel, repository, new_venv, tmp_path):
    source = wheel if kind == "wheel" else f"git+{repository.folder.as_uri()}"
    venv, project = new_venv(tmp_path / "venv"), tmp_path / "project"
    project.mkdir()
    output_of(["python", "-m", "pip", "install", source], project, venv)
    assert str(venv) in output_of("python -c 'import pytest_mqtls as it; print(it.__file__)'", project, venv)

    output = output_of("mqtls init && pytest hil_tests -m tls --loss 0.15", project, venv)
    header = [line for line in output.splitlines() if line.startswith("mqtls: ")]
    assert any("modelled" in line for line in header)
    assert f"mqtls: firmware {project}/firmware" in header
    [summary] = project.glob(".mqtls/runs/*/summary.json")
    assert len(json.loads(summary.read_text())["verdicts"]) >= 10
    assert summary.with_name("report.html").exists()

    assert "file:" not in (project / ".github/mqtls-install").read_text()
    [repacked] = project.glob(".github/mqtls/*.whl")
    assert package_files(repacked) == package_files(wheel)
    done, venv = install_as_a_job(project, tmp_path / "job", new_venv)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "job/path").read_text() == f"{venv}/bin\n"
    assert "hil_tests/test_gate.py" in output_of("mqtls init again", tmp_path, venv)
    assert (tmp_path / "again" / repacked.relative_to(project)).read_bytes() == repacked.read_bytes()


def test_our_own_jobs_install_the_checkout(repository, new_venv, tmp_path):
    done, venv = install_as_a_job(repository.folder, tmp_path, new_venv)
    assert done.returncode == 0, done.stdout
    assert (venv / "bin/mqtls").exists()


def test_a_source_that_is_gone_names_the_line_to_change(new_venv, tmp_path):
    script = (
        (ROOT / ".github/mqtls-install").read_text().replace("--constraint constraints.txt .", "gone.whl")
    )
    project = Project(tmp_path / "project").write(".github/mqtls-install", script)
    done, _ = install_as_a_job(project.folder, tmp_path, new_venv)
    assert done.returncode == 1
    assert "Set 'source' in this file" in done.stdout


def test_the_wheel_declares_what_it_imports(wheel, declared):
    modules = set()
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            for node in ast.walk(ast.parse(archive.read(name))) if name.endswith(".py") else ():
                if isinstance(node, ast.Import):
                    modules |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    imported = {
        canonicalize_name(providers[module][0])
        for module in modules - sys.stdlib_module_names - {"pytest_mqtls"}
    }
    names = {canonicalize_name(one.name) for one in declared}
    assert imported - names == set()
    assert names - imported <= {"esptool", "pyusb", "pyvisa-py", "pytest-xdist"}, "run, or loaded by name"
    assert "pyusb" in names, "pyvisa-py needs it for a meter on USB, but does not ask for it"
