"""Compiles a firmware's core with the simulator, once for each content."""

import hashlib
import os
import platform
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_mqtls.drivers.processes import program
from pytest_mqtls.errors import BadInput, FirmwareFailure, RigFault
from pytest_mqtls.resources import cache_dir

SIMULATOR = Path(__file__).with_name("sim")
COMPILE_FLAGS = (
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O2",
    "-g",
    "-Wall",
    "-Wextra",
    "-isystem",
    "/usr/include/lwip",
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
    sources = core | _sources(SIMULATOR)
    flags = [*COMPILE_FLAGS, *extra_flags]
    key = _digest(sources, platform.machine(), *flags, *_LINK_FLAGS)
    executable = cache_dir() / "virtual" / key
    if not executable.exists():
        try:
            executable.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(executable.with_suffix(".lock"), timeout=2 * _LIMIT_S):
                if not executable.exists():
                    _compile(firmware, sources, flags, executable)
        except Timeout:
            raise RigFault(f"another process has held {executable}.lock for too long; end it") from None
        except OSError as error:
            raise RigFault(
                f"cannot build in {executable.parent}: {error}; set MQTLS_HOME to move it"
            ) from None
    return Build(_digest(core), executable)


def _sources(folder: Path) -> dict[str, bytes]:
    try:
        return {
            str(path.relative_to(folder.parent)): path.read_bytes() for path in sorted(folder.rglob("*.[ch]"))
        }
    except OSError as error:
        raise BadInput(f"cannot read the sources in {folder}: {error}") from None


def _digest(sources: Mapping[str, bytes], *more: str) -> str:
    digest = hashlib.sha256(repr(more).encode())
    for name, content in sources.items():
        digest.update(b"%s %d %s" % (os.fsencode(name), len(content), content))
    return digest.hexdigest()[:16]


def _compile(firmware: Path, sources: Mapping[str, bytes], flags: Sequence[str], executable: Path) -> None:
    """From a copy of the bytes that were hashed, so an edit meanwhile cannot poison the cache."""
    with tempfile.TemporaryDirectory(dir=executable.parent) as scratch:
        for name, content in sources.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        units = [name for name in sources if name.endswith(".c")]
        result = _gcc([*flags, "-iquote", "core", *units, "-o", "device", *_LINK_FLAGS], scratch)
        if result.returncode == 0:
            Path(scratch, "device").replace(executable)
            return
        for header, package in _HEADERS.items():
            if _gcc([*flags, "-fsyntax-only", "-include", header, "-xc", os.devnull], scratch).returncode:
                raise RigFault(
                    f"the virtual device needs {header}; on Debian or Ubuntu: sudo apt-get install {package}"
                )
    raise FirmwareFailure(f"the firmware in {firmware} does not compile:\n{result.stderr[:4000].rstrip()}")


def _gcc(arguments: Sequence[str], folder: str) -> "subprocess.CompletedProcess[str]":
    argv = [program("gcc", "gcc"), *arguments]
    try:
        return subprocess.run(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise RigFault(f"gcc did not finish within {_LIMIT_S} s") from None
