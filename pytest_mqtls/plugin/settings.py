"""What pytest's options, ini file and tests say that a run is about."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.project import find_project, own_rig, project_of
from pytest_mqtls.rig.spec import RigSpec
from pytest_mqtls.rig.subject import Options

RIG_FAULT_EXIT_CODE = 3
_INI_FILES = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


@dataclass(frozen=True)
class RigFile:
    path: Path
    text: str
    spec: RigSpec


@contextmanager
def stopping_the_run() -> Iterator[None]:
    """Ends the run on an error that comes before any test."""
    try:
        yield
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    except RigFault as fault:
        pytest.exit(f"rig fault: {fault}", RIG_FAULT_EXIT_CODE)


def path_option(config: pytest.Config, name: str) -> Path | None:
    given = config.getoption(f"mqtls_{name}")
    return None if given is None else config.invocation_params.dir / given


def options_of(config: pytest.Config, test_files: Iterable[str]) -> Options:
    here, firmware = config.invocation_params.dir, path_option(config, "firmware")
    # A path among the options can move pytest's rootdir, so that counts only where an ini file fixes it.
    ini = config.inipath.parent if config.inipath and here.is_relative_to(config.inipath.parent) else None
    files = filter(Path.exists, map(Path, test_files))  # a worker on another host has paths of its own
    return Options(
        seed=config.getoption("mqtls_seed"),
        trials=config.getoption("mqtls_trials"),
        budget_s=config.getoption("mqtls_budget"),
        firmware=firmware,
        against=config.getoption("mqtls_against"),
        history=path_option(config, "history"),
        project=project_of(files, find_project(here, ini), firmware_named=firmware is not None),
        first_night=config.getoption("mqtls_first_night") == "record",
        commit=config.getoption("mqtls_commit", None),
    )


def read_rigs(config: pytest.Config, project: Path) -> list[RigFile]:
    named = config.getoption("mqtls_rig") or list(filter(None, [os.environ.get("MQTLS_RIG")]))
    paths = [Path(name) for name in named or config.getini("mqtls_rig")]
    if not paths:
        _refuse_an_unread_ini(config, project)
        paths = list(filter(None, [own_rig(project)]))
    texts = [(path, rigfile.read_text(path)) for path in paths] or [rigfile.VIRTUAL]
    return [RigFile(path, text, rigfile.parse(text, path)) for path, text in texts]


def _refuse_an_unread_ini(config: pytest.Config, project: Path) -> None:
    """pytest looks for its ini file above its arguments, so from a folder further up it misses this one."""
    if config.getoption("inifilename") or (config.inipath and config.inipath.parent == project):
        return
    for file in filter(Path.is_file, (project / name for name in _INI_FILES)):
        if any(line.strip().startswith(b"mqtls_rig") for line in file.read_bytes().splitlines()):
            raise BadInput(f"{file} names a rig, but pytest has not read it: run pytest in {project}")
