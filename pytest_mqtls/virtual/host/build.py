"""Compiles a firmware's core with the host engine and the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pytest_mqtls.errors import BadInput, FirmwareFailure, RigFault
from pytest_mqtls.virtual import compiler
from pytest_mqtls.virtual.network.wiring import LIBRARY

SIMULATOR = Path(__file__).with_name("sim")
_LWIP = Path("/usr/include/lwip")
COMPILE_FLAGS = (*compiler.FLAGS, "-isystem", str(_LWIP))
_LINK_FLAGS = (
    "-rdynamic",  # so that liblwip calls our sys_now
    "-Wl,--wrap=tcp_connect,--wrap=br_ssl_client_reset,--wrap=br_x509_minimal_init",
    "-llwip",
    "-lbearssl",
    "-lm",
)
_HEADERS = {"stdio.h": "libc6-dev", "lwip/tcp.h": "liblwip-dev", "bearssl/bearssl.h": "libbearssl-dev"}


@dataclass(frozen=True)
class Build:
    firmware_hash: str
    """Of the core's sources alone."""
    executable: Path


def build(firmware: Path, extra_flags: Sequence[str] = ()) -> Build:
    core = compiler.sources(firmware / "core")
    if not core:
        raise BadInput(f"{firmware} is no firmware for the virtual device: it needs C sources in core/")
    flags = [*COMPILE_FLAGS, "-iquote", "core", *extra_flags]
    try:
        executable = compiler.executable(core | _own_sources(), flags, _LINK_FLAGS, _lwip_version())
    except compiler.Rejected as rejected:
        _check_headers()
        raise FirmwareFailure(f"the firmware in {firmware} does not compile:\n{rejected.words}") from None
    return Build(compiler.digest(core), executable)


@cache
def _own_sources() -> dict[str, bytes]:
    return compiler.sources(SIMULATOR) | compiler.sources(LIBRARY)


@cache
def _lwip_version() -> str:
    """lwIP's structures change with its version and options, and its soname does not."""
    headers = [_LWIP / "lwipopts.h", _LWIP / "lwip/init.h"]
    return compiler.digest({path.name: path.read_bytes() for path in headers if path.exists()})


def _check_headers() -> None:
    for header, package in _HEADERS.items():
        if not compiler.has_header(header, COMPILE_FLAGS):
            raise RigFault(
                f"the virtual device needs {header}; on Debian or Ubuntu: sudo apt-get install {package}"
            ) from None
