"""Compiles a firmware's core with the simulator, once for each content."""

import hashlib
import os
import platform
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_mqtls.errors import BadInput, FirmwareFailure, RigFault
from pytest_mqtls.resources import cache_dir
from pytest_mqtls.system.processes import program

SIMULATOR = Path(__file__).with_name("sim")
_LWIP = Path("/usr/include/lwip")
COMPILE_FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O2",
    "-g",
    "-Wall",
    "-Wextra",
    "-isystem",
    str(_LWIP),
)
_LINK_FLAGS = (
    "-rdynamic",  # so that liblwip calls our sys_now
    "-Wl,--wrap=tcp_connect,--wrap=br_ssl_client_reset,--wrap=br_x509_minimal_init",
    "-llwip",
    "-lbearssl",
    "-lm",
)
_HEADERS = {"stdio.h": "libc6-dev", "lwip/tcp.h": "liblwip-dev", "bearssl/bearssl.h": "libbearssl-dev"}
_LIMIT_S = 180


@dataclass(frozen=True)
class Build:
    firmware_hash: str
    """Of the core's sources alone."""
    executable: Path


def build(firmware: Path, extra_flags: Sequence[str] = ()) -> Build:
    core = _sources(firmware / "core")
    if not core:
        raise BadInput(f"{firmware} is no firmware for the virtual device: it needs C sources in core/")
    sources = core | _simulator_sources()
    flags = [*COMPILE_FLAGS, *extra_flags]
    executable = cache_dir() / "virtual" / _digest(sources, _host(), *flags, *_LINK_FLAGS)
    if not executable.exists():
        try:
            executable.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(executable.with_suffix(".lock"), timeout=2 * _LIMIT_S):
                if not executable.exists():
                    _make(sources, flags, executable)
        except _Rejected as rejected:
            _check_headers()
            raise FirmwareFailure(f"the firmware in {firmware} does not compile:\n{rejected}") from None
        except Timeout:
            raise RigFault(f"another process has held {executable}.lock for too long; end it") from None
        except OSError as error:
            raise RigFault(
                f"cannot build in {executable.parent}: {error}; set MQTLS_HOME to move it"
            ) from None
    return Build(_digest(core), executable)


class _Rejected(Exception):
    """With gcc's own words."""


def _sources(folder: Path) -> dict[str, bytes]:
    try:
        paths = sorted(folder.rglob("*.[ch]"))
        return {str(path.relative_to(folder.parent)): path.read_bytes() for path in paths}
    except OSError as error:
        raise BadInput(f"cannot read the sources in {folder}: {error}") from None


@cache
def _simulator_sources() -> dict[str, bytes]:
    return _sources(SIMULATOR)


def _digest(sources: Mapping[str, bytes], *more: str) -> str:
    digest = hashlib.sha256(repr(more).encode())
    for name, content in sources.items():
        digest.update(b"%s %d %s" % (os.fsencode(name), len(content), content))
    return digest.hexdigest()[:16]


@cache
def _host() -> str:
    """lwIP's structures change with its version and options, and its soname does not."""
    headers = [_LWIP / "lwipopts.h", _LWIP / "lwip/init.h"]
    return _digest({path.name: path.read_bytes() for path in headers if path.exists()}, platform.machine())


def _make(sources: Mapping[str, bytes], flags: Sequence[str], executable: Path) -> None:
    """From a copy of the bytes that were hashed, so an edit meanwhile cannot poison the cache."""
    headers = {name: content for name, content in sources.items() if name.endswith(".h")}
    with tempfile.TemporaryDirectory(dir=executable.parent) as scratch, ThreadPoolExecutor(4) as pool:
        for name, content in sources.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)

        def compiled(unit: str) -> str:
            kept = executable.with_name(_digest(headers | {unit: sources[unit]}, _host(), *flags) + ".o")
            if not kept.exists():
                _gcc([*flags, "-iquote", "core", "-c", unit, "-o", f"{unit}.o"], scratch)
                Path(scratch, f"{unit}.o").replace(kept)
            return str(kept)

        objects = pool.map(compiled, [name for name in sources if name not in headers])
        _gcc([*flags, *objects, "-o", "device", *_LINK_FLAGS], scratch)
        Path(scratch, "device").replace(executable)


def _check_headers() -> None:
    for header, package in _HEADERS.items():
        try:
            _gcc([*COMPILE_FLAGS, "-fsyntax-only", "-include", header, "-xc", os.devnull], "/")
        except _Rejected:
            raise RigFault(
                f"the virtual device needs {header}; on Debian or Ubuntu: sudo apt-get install {package}"
            ) from None


def _gcc(arguments: Sequence[str], folder: str) -> None:
    argv = [program("gcc", "gcc"), *arguments]
    try:
        ended = subprocess.run(
            argv, cwd=folder, input="", capture_output=True, errors="replace", timeout=_LIMIT_S
        )
    except subprocess.TimeoutExpired:
        raise RigFault(f"gcc did not finish within {_LIMIT_S} s") from None
    if ended.returncode:
        raise _Rejected(ended.stderr[:4000].rstrip())
