"""A broker's folder for one run, which holds its configuration, its keys and its unix sockets."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_mqtls.roles import Site
from pytest_mqtls.system.certificates import locked


def rig_token(site: Site) -> str:
    """A short id that marks the folders and containers of this rig."""
    return hashlib.sha256(os.fsencode(site.state.resolve())).hexdigest()[:10]


@contextmanager
def run_folder(site: Site) -> Iterator[Path]:
    """A private folder. It is locked while this process lives, which tells it from a killed run's."""
    with locked(site.state / "broker"):
        folder = Path(tempfile.mkdtemp(prefix=f"mqtls-{rig_token(site)}-", dir=_short_temp()))
        handle = os.open(folder, os.O_RDONLY)
        fcntl.flock(handle, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(handle)


def in_use(folder: Path) -> bool:
    try:
        handle = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(handle)
    return False


def clear_folders(site: Site) -> list[str]:
    removed = []
    with locked(site.state / "broker"):
        for folder in _short_temp().glob(f"mqtls-{rig_token(site)}-*"):
            with suppress(OSError):  # its run has just ended, or it is another user's
                if not in_use(folder):
                    shutil.rmtree(folder)
                    removed.append(f"removed a broker's folder, {folder}")
    return removed


def _short_temp() -> Path:
    """A unix socket's path has 107 bytes at most, and Mosquitto's configuration cannot quote a space."""
    usual = tempfile.gettempdir()
    return Path(usual if re.fullmatch(r"[\w./-]{1,55}", usual, re.ASCII) else "/tmp")
