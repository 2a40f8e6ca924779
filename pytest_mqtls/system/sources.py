"""Whether something that was built is older than the sources around it."""

from contextlib import suppress
from pathlib import Path

from pytest_mqtls.system import git

_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp", ".ino", ".S")


def newer_than(output: Path, folder: Path) -> str:
    """A source in the folder that git tracks, and that has changed since the output was written.

    Empty also for an output that git tracks, since a checkout dates files in any order.
    """
    if not (output.is_file() and folder.is_dir()):
        return ""
    names: list[str] = []
    with suppress(git.GitFailed):
        names = (git.ask(folder, "ls-files", "-z", "--recurse-submodules") or "").split("\0")
    if any(folder / name == output for name in names):
        return ""
    built_ns = output.stat().st_mtime_ns
    for name in names:
        with suppress(OSError):
            if name.endswith(_SUFFIXES) and (folder / name).stat().st_mtime_ns > built_ns:
                return name
    return ""
