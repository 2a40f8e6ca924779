"""Which project a run is about, and which firmware and rig file that project holds."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.gate.base_build import is_firmware
from pytest_mqtls.resources import bundled
from pytest_mqtls.store.acceptances import FOLDER

RIG_FILE = "rig.toml"
_FIRMWARE_FOLDERS = ("firmware", "mqtls-firmware")
_WEAKER_MARKS = ("hil_tests", FOLDER, "pytest.ini")


def find_project(start: Path, default: Path | None = None) -> Path:
    """The project around a folder, so that a run in a subfolder still measures the project's firmware."""
    for folder in _up_to_the_repository(start):
        marked = any((folder / name).exists() for name in _WEAKER_MARKS)
        if marked or folder == default or _own_firmware(folder):
            return folder
    return default or start


def project_of(tests: Iterable[Path], here: Path, *, firmware_named: bool) -> Path:
    """The one project that the tests' files belong to. `here` is the project around the current folder."""
    projects = sorted({_owner(folder, here, firmware_named) for folder in {test.parent for test in tests}})
    if len(projects) > 1:
        raise BadInput(
            f"these tests belong to more than one project ({', '.join(map(str, projects))}), and a run "
            "measures one firmware: run each project's tests by themselves"
        )
    return projects[0] if projects else here


def _owner(tests: Path, here: Path, firmware_named: bool) -> Path:
    if tests.resolve().is_relative_to(bundled("hil_tests").resolve()) and not tests.is_relative_to(here):
        return here  # the bundled claims serve any project
    for folder in _up_to_the_repository(tests):
        if folder == here:
            return here
        if not (_stands_alone(folder, here) if folder.is_relative_to(here) else _holds_sources(folder)):
            continue
        if folder.is_relative_to(here) or here.is_relative_to(folder) or not _own_firmware(here):
            return folder
        if firmware_named or not firmware_of(folder):
            return here  # tests that several projects share
        raise BadInput(
            f"the tests are in the project {folder}, but this is the project {here}, and each has its own "
            "firmware: run pytest in the one that you mean, or name the firmware with --mqtls-firmware"
        )
    return here


def firmware_of(project: Path) -> Path | None:
    """The project's copy of the bundled firmware, which may be further up in its repository."""
    above = list(_up_to_the_repository(project))
    in_repository = (above[-1] / ".git").exists()
    return next(filter(None, map(_own_firmware, above if in_repository else [project])), None)


def other_copies(project: Path) -> list[Path]:
    """Folders that look like the firmware, for a project in which `firmware_of` found none."""
    ours = {file.name for file in (bundled("firmware") / "core").glob("*.c")}
    cores = (core for pattern in ("core", "[!.]*/core", "[!.]*/[!.]*/core") for core in project.glob(pattern))
    return sorted(core.parent for core in cores if len(ours & {file.name for file in core.glob("*.c")}) > 3)


def own_rig(project: Path) -> Path | None:
    """The project's rig file, if it says that it counts without being named."""
    file = project / RIG_FILE
    # Not parsed here: a file with a mistake further down must be refused later, and not passed over.
    says_so = file.is_file() and re.search(rb"(?m)^[^#\w]*default\s*=\s*true", file.read_bytes())
    return file if says_so else None


def _own_firmware(folder: Path) -> Path | None:
    return next((folder / name for name in _FIRMWARE_FOLDERS if is_firmware(folder / name)), None)


def _holds_sources(folder: Path) -> bool:
    marked = any((folder / name).exists() for name in (FOLDER, RIG_FILE, ".git"))
    return bool(marked or _own_firmware(folder) or _is_sketch(folder))


def _stands_alone(folder: Path, here: Path) -> bool:
    """Of a folder below `here`. A submodule of tests, or a sketch with its tests, may be a part of `here`."""
    if _own_firmware(folder) or (folder / FOLDER).exists() or own_rig(folder):
        return True
    if _is_sketch(folder) and any((folder / name).exists() for name in _WEAKER_MARKS):
        return True
    return (folder / ".git").exists() and not _holds_sources(here) and not firmware_of(here)


def _is_sketch(folder: Path) -> bool:
    return (folder / "platformio.ini").exists() or any(folder.glob("*.ino"))


def _up_to_the_repository(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        yield folder
        if (folder / ".git").exists():
            return
