"""Tells a build that failed from a host that failed it."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from pytest_mqtls.resources import cache_dir

_LEAST_FREE_BYTES = 1 << 16
# As compilers, linkers, make and shells put it.
_SIGNS = re.compile(
    r"No space left on device|Disk quota exceeded|Input/output error|Read-only file system|File size limit"
    r"|Cannot allocate memory|virtual memory exhausted|Too many open files|Killed signal terminated program"
)


def trouble(output: str, project: Path) -> str:
    """What is wrong with this host, if a failure's output or a disk that builds use shows anything."""
    if sign := _SIGNS.search(output):
        return f"the host failed a build or a run: {sign[0]}; mend that, and run it again"
    for folder in (project, cache_dir(), os.environ.get("TMPDIR") or tempfile.gettempdir()):
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            if usage.free < _LEAST_FREE_BYTES <= usage.total and os.access(folder, os.W_OK):
                return f"the disk that holds {folder} is full; free some space, and run it again"
    return ""
