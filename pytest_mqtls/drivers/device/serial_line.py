"""A board's serial port: its reset line, and its output as a stream of timed chunks."""

import errno
import queue
import termios
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import serial

from pytest_mqtls.drivers.device.serial_log import SerialLog
from pytest_mqtls.errors import RigFault

_POLL_S = 0.1
_RESET_S = 0.1
_WRITE_LIMIT_S = 5
_KEPT_CHUNKS = 100_000
_PORT_ERRORS = (OSError, ValueError, termios.error)
_MENDS = {
    errno.ENOENT: "plug the board in, or correct `port`; see ls /dev/serial/by-id",
    errno.EACCES: "join the group dialout, and log in again",
    errno.EAGAIN: "another program has it open; close the serial monitor",
    errno.EBUSY: "another program has it open; close the serial monitor",
    errno.ENOTTY: "it has no DTR and RTS lines to reset the board with",
}


class PortLost(RigFault):
    """The port cannot be opened, or has stopped working."""


@dataclass(frozen=True, slots=True)
class Chunk:
    data: bytes
    arrived_s: float
    """On the site's clock. Never early; late by the adapter's and the host's delays."""


class Line(Protocol):
    baud: int
    clock: Callable[[], float]

    def reset(self) -> float:
        """Restarts the firmware, and forgets what has not been read. Returns when the board was let go."""

    def write(self, data: bytes) -> None: ...

    def read(self, until_s: float) -> Chunk | None:
        """None once the clock has passed `until_s` and all that came before has been read."""


class SerialLine:
    """Opening a port may restart the board, so one is kept open. A thread times and logs all that comes."""

    def __init__(self, port: str, baud: int, clock: Callable[[], float], log: SerialLog) -> None:
        self.baud, self.clock = baud, clock
        self._name, self._log = port, log
        self._chunks: queue.SimpleQueue[Chunk | RigFault] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._fault: RigFault | None = None
        with self._explained("cannot open"):
            self._port = serial.serial_for_url(port, baud, timeout=_POLL_S, do_not_open=True)
            if "://" not in port:  # RFC 2217 has neither, and a time limit of its own
                self._port.exclusive, self._port.write_timeout = True, _WRITE_LIMIT_S
            self._port.dtr = self._port.rts = False  # asserted, they hold some boards in reset
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pyserial's own
                self._port.open()
        self._thread = threading.Thread(target=self._listen, name="mqtls-serial", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_WRITE_LIMIT_S)
        with suppress(*_PORT_ERRORS):
            self._port.close()

    def reset(self) -> float:
        self._check()
        with self._explained("cannot reset the board on"):
            self._port.rts = True
            try:
                time.sleep(_RESET_S)
                while not self._chunks.empty():
                    self._chunks.get()
                self._log.note("reset")
            finally:
                released_s = self.clock()
                self._port.rts = False
        return released_s

    def write(self, data: bytes) -> None:
        self._check()
        with self._explained("cannot write to"):
            self._port.write(data)

    def read(self, until_s: float) -> Chunk | None:
        if self._chunks.empty():
            self._check()
        try:
            chunk = self._chunks.get(timeout=max(0.0, until_s - self.clock()))
        except queue.Empty:
            return None
        if isinstance(chunk, RigFault):
            raise chunk
        return chunk

    def _check(self) -> None:
        if self._fault:
            raise self._fault

    def _listen(self) -> None:
        try:
            while not self._closing.is_set():
                with self._explained("lost"):
                    data = self._port.read(1)
                    data += self._port.read(self._port.in_waiting) if data else b""
                if data:
                    chunk = Chunk(data, self.clock())
                    if self._chunks.qsize() < _KEPT_CHUNKS:  # only when nobody reads
                        self._chunks.put(chunk)
                    self._log.heard(data, chunk.arrived_s)
        except RigFault as fault:
            self._fault = fault
            self._chunks.put(fault)

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            mend = _MENDS.get(getattr(error, "errno", None) or 0, "check the cable, and `port`")
            raise PortLost(f"{doing} the port {self._name}: {mend} ({error})") from None


def chunks(line: Line, until_s: float) -> Iterator[Chunk]:
    """Ends on time even if the board never falls silent."""
    while chunk := line.read(until_s):
        yield chunk
        if chunk.arrived_s > until_s:
            return
