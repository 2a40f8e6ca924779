"""Records what a real broker says to the guest, so that any emulator can be given the same conversation.

The guest's own random numbers are fixed. So if it computes rightly it sends the same bytes again.
"""

import socket
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchmarks.lx106 import build
from pytest_mqtls.drivers.device.job import Job
from pytest_mqtls.roles import Endpoint
from pytest_mqtls.workloads.scenario import Scenario, Tls
from tests.support.lx106.qemu import in_qemu

_Result = TypeVar("_Result")
_LIMIT_S = 120


@dataclass(frozen=True)
class Recording:
    job: bytes
    said_by_broker: bytes
    said_by_guest: bytes
    console: bytes
    """From QEMU, with its cycle counter counting instructions."""


def guest(folder: Path) -> Path:
    """The benchmark's guest, at addresses that an ESP8266 has too."""
    return build.guest(folder, build.GUEST / "both.ld")


def _pass_on(source: socket.socket, sink: socket.socket) -> bytes:
    """The broker hangs up without waiting for the guest's last words, which are recorded all the same."""
    passed = b""
    with suppress(ConnectionResetError):
        while part := source.recv(65536):
            passed += part
            with suppress(BrokenPipeError):
                sink.sendall(part)
    sink.shutdown(socket.SHUT_WR)
    return passed


def record(elf: Path, endpoint: Endpoint, tls: Tls) -> Recording:
    job = b"".join(Job(Scenario("co", tls=tls), 1, endpoint, address="0.0.0.0").lines).rstrip()
    ours, guests = socket.socketpair()
    with ours, socket.socket(socket.AF_UNIX) as broker, ThreadPoolExecutor(2) as pool:
        broker.connect(str(endpoint.unix_socket))
        for end in (ours, broker):
            end.settimeout(_LIMIT_S)
        down, up = pool.submit(_pass_on, broker, ours), pool.submit(_pass_on, ours, broker)
        with guests:
            console = in_qemu(elf, job + struct.pack("<i", guests.fileno()), [guests.fileno()], counting=True)
        return Recording(job, down.result(), up.result(), console)


def replay(
    recording: Recording, emulator: Callable[[bytes, Sequence[int]], _Result]
) -> tuple[_Result, bytes]:
    """Calls `emulator` with the guest's input and its socket. Returns its result, and what the guest said."""
    ours, guests = socket.socketpair()
    with ours:
        with guests:
            ours.sendall(recording.said_by_broker)
            ours.shutdown(socket.SHUT_WR)
            result = emulator(recording.job + struct.pack("<i", guests.fileno()), [guests.fileno()])
        with ours.makefile("rb") as said:
            return result, said.read()
