"""How an ESP8266 says that it has booted or crashed, whatever firmware it runs."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pytest_mqtls.drivers.device.serial_line import Chunk, Line, PortLost, chunks

# The more telling come first: the software watchdog also reports an exception.
_SIGNS = {
    rb"Soft WDT reset": "the software watchdog reset it",
    rb"Stack (?:smashing|overflow) detected": "its stack overflowed",
    rb"Unhandled C\+\+ exception": "a C++ exception was not caught",
    rb"Panic \S+:\d": "it panicked",
    rb"Abort called": "it aborted",
    rb"Exception \(\d+\):|Fatal exception|>>>stack>>>": "the CPU raised an exception",
    rb"rst cause:4|wdt reset": "the hardware watchdog reset it",
}
_ANY_SIGN = re.compile(b"|".join(_SIGNS))
_DUMP_END = re.compile(rb"<<<stack<<<|wdt reset")
_DUMP_S = 3
_DUMP_BYTES = 32_768
_TAIL_BYTES = 256
_BOOT = re.compile(rb"[^\t\r\n -~]|ets [A-Z]")


class Crash(Exception):
    """Not yet the firmware's failure: the flash may be corrupt. The dump may hold secrets."""

    def __init__(self, dump: bytes) -> None:
        super().__init__(next(what for sign, what in _SIGNS.items() if re.search(sign, dump)))
        self.dump = dump


def is_boot_noise(chunk: Chunk) -> bool:
    """The ROM greets at 74,880 baud, which at any other rate is not text."""
    return bool(_BOOT.search(chunk.data))


class Watch:
    """Passes on what a line carries, until that is a crash."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._tail = b""

    def chunks(self, until_s: float) -> Iterator[Chunk]:
        for chunk in chunks(self._line, until_s):
            text = self._tail + chunk.data
            if found := _ANY_SIGN.search(text):
                self._tail = b""
                raise Crash(self._rest(text[found.start() :]))
            self._tail = text[-_TAIL_BYTES:]
            yield chunk

    def _rest(self, dump: bytes) -> bytes:
        coming = chunks(self._line, self._line.clock() + _DUMP_S)
        with suppress(PortLost):
            while not _DUMP_END.search(dump) and len(dump) < _DUMP_BYTES and (chunk := next(coming, None)):
                dump += chunk.data
        end = _DUMP_END.search(dump)
        return dump[: end.end() if end else _DUMP_BYTES]
