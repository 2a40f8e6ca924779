"""The firmware's console: checksummed records among whatever else a serial line carries.

@mqtls1 KIND NAME=VALUE NAME=VALUE *CHECKSUM
"""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from pytest_mqtls.errors import FirmwareFailure

VERSION = 1
RECORD_BYTES = 240
"""The longest record, from the @ to the checksum's last digit."""

_RECORD = re.compile(rb"@(mqtls(\d{1,9}) ([a-z]+)((?: [a-z_]+=[\w.-]*)*) )\*([0-9a-f]{8})")


@dataclass(frozen=True, slots=True)
class Record:
    kind: str
    fields: Mapping[str, str]
    size_bytes: int
    """It includes the newline. The record began that many characters before its end arrived."""

    def number(self, name: str) -> int:
        try:
            return int(self.fields[name])
        except (KeyError, ValueError):
            raise FirmwareFailure(f"the firmware's {self.kind} record has no number {name}") from None


def encode(kind: str, fields: Mapping[str, object] | None = None) -> bytes:
    """Makes one line. Values are words or numbers, and anything else travels as hex."""
    words = [f"mqtls{VERSION}", kind, *(f"{name}={value}" for name, value in (fields or {}).items()), ""]
    body = " ".join(words).encode()
    record = b"@%s*%08x" % (body, zlib.crc32(body))
    if len(record) > RECORD_BYTES or not _RECORD.fullmatch(record):
        raise ValueError(f"these fields do not make a {kind} record")
    return record + b"\n"


class Parser:
    """Finds the records in a stream, however it is cut up. It never holds more than one record's bytes."""

    def __init__(self) -> None:
        self._tail = b""

    def feed(self, data: bytes) -> list[Record]:
        stream = self._tail + data
        records = []
        end = 0
        for found in _RECORD.finditer(stream):
            body, version, kind, fields, checksum = found.groups()
            end = found.end()
            if len(found[0]) > RECORD_BYTES or zlib.crc32(body) != int(checksum, 16):
                continue
            if int(version) != VERSION:
                raise FirmwareFailure(
                    f"the firmware speaks console version {int(version)} and this release speaks {VERSION}; "
                    "build the firmware that came with this release"
                )
            pairs = dict(field.split("=") for field in fields.decode().split())
            records.append(Record(kind.decode(), pairs, len(found[0]) + 1))
        self._tail = stream[max(end, len(stream) - RECORD_BYTES) :]
        return records
