"""One run per rig. The lock is the kernel's, so it dies with its holder."""

import getpass
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_mqtls.errors import RigFault
from pytest_mqtls.units import duration

# The same for every user, whatever their TMPDIR.
_FOLDER = Path("/run/lock" if os.access("/run/lock", os.W_OK) else "/tmp")


@contextmanager
def exclusive(resource: str, rig: str, wait_s: float, announce: Callable[[str], None]) -> Iterator[None]:
    named = os.path.realpath(resource) if resource.startswith("/") else resource
    stem = _FOLDER / f"mqtls-{hashlib.sha256(named.encode()).hexdigest()[:16]}"
    lock, note = FileLock(stem.with_suffix(".lock"), mode=0o666), stem.with_suffix(".holder")
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            announce(f"the rig {rig!r} is held by {_holder(note)}; waiting up to {duration(wait_s)}")
            lock.acquire(timeout=wait_s)
    except Timeout:
        raise RigFault(
            f"the rig {rig!r} is still held by {_holder(note)} after {duration(wait_s)}; "
            "end that run, or raise lock_wait_s in the rig file"
        ) from None
    try:
        with suppress(OSError):  # another user's killed run left its note
            since = f"{datetime.now():%Y-%m-%d %H:%M}"
            note.write_text(
                f"process {os.getpid()} of {getpass.getuser()} ({Path(sys.argv[0]).name}, since {since})"
            )
        yield
    finally:
        with suppress(OSError):
            note.unlink()
        lock.release()


def _holder(note: Path) -> str:
    try:
        return note.read_text()
    except OSError:
        return "another run"
