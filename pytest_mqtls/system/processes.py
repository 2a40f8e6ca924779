"""Child processes that never outlive the run."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_mqtls.errors import RigFault

_GRACE_S = 3


def program(name: str, package: str) -> str:
    """The program's path. Servers live in sbin, which Debian leaves off a user's PATH."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if found is None:
        raise RigFault(f"{name} is not installed; on Debian or Ubuntu: sudo apt-get install {package}")
    return found


@contextmanager
def child(argv: Sequence[str | Path], **popen: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Runs a program until the context ends, or until this thread dies, be it by SIGKILL.

    It gets a process group of its own, so Ctrl-C reaches only us and the teardown keeps its order.
    The kernel forgets the death signal of a program that changes its user.
    """
    tied = [program("setpriv", "util-linux"), "--pdeathsig", "KILL", "--", *map(str, argv)]
    popen.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(tied, process_group=0, **popen) as process:
        try:
            yield process
        finally:
            _signal_group(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_S)
            _signal_group(process.pid, signal.SIGKILL)


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, number)
