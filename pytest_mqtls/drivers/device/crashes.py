"""Notices a boot or a crash in what a board writes to its console, whatever firmware it runs."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pytest_mqtls.drivers.device.families import ESP8266, NEVER, Family
from pytest_mqtls.drivers.device.serial_line import Chunk, Line, PortLost, chunks

_DUMP_S = 3
_DUMP_BYTES = 32_768
_TAIL_BYTES = 256


class Crash(Exception):
    """This is not yet the firmware's failure, as the flash may be corrupt. The dump may hold secrets."""

    def __init__(self, dump: bytes, family: Family = ESP8266) -> None:
        super().__init__(next(what for sign, what in family.crash_signs.items() if re.search(sign, dump)))
        self.dump = dump
        self.brownout = bool(re.search(family.brownout, dump))


class Watch:
    """Passes on what a line carries, and raises `Crash` when that is a crash."""

    def __init__(self, line: Line, family: Family = ESP8266) -> None:
        self.booted = False
        """The chunk that was passed on last ends a boot banner, or says that the port has come back."""
        self._line, self._family = line, family
        self._any_sign = re.compile(b"|".join(family.crash_signs) or NEVER)
        self._tail = b""

    def chunks(self, until_s: float) -> Iterator[Chunk]:
        for chunk in chunks(self._line, until_s):
            text = self._tail + chunk.data
            if found := self._any_sign.search(text):
                self._tail = b""
                raise Crash(self._rest(text[found.start() :], found.end() - found.start()), self._family)
            banners = re.finditer(self._family.banner, text)
            self.booted = not chunk.data or any(banner.end() > len(self._tail) for banner in banners)
            self._tail = text[-_TAIL_BYTES:]
            yield chunk

    def _rest(self, dump: bytes, sign_bytes: int) -> bytes:
        coming, dump_end = chunks(self._line, self._line.clock() + _DUMP_S), re.compile(self._family.dump_end)
        with suppress(PortLost):
            while not dump_end.search(dump) and len(dump) < _DUMP_BYTES and (chunk := next(coming, None)):
                dump += chunk.data
        end = dump_end.search(dump)
        return dump[: max(sign_bytes, end.end()) if end else _DUMP_BYTES]
