"""The logins that a firmware uses, so that logs can leave them out."""

import io
import os
import re
from pathlib import Path

from pytest_mqtls.drivers.device.serial_log import SerialLog

_MOST_SECRETS = 1000
_SHORTEST_DISTINCT_BYTES = 4
_WILL, _PASSWORD, _USERNAME = 0x04, 0x40, 0x80


def login_of(packet: bytes) -> list[bytes]:
    """The login in a CONNECT packet. A cut or malformed packet gives as much of it as there is."""
    stream = io.BytesIO(packet[1:])

    def varying_number() -> int:
        number = 0
        for shift in range(0, 28, 7):
            byte = int.from_bytes(stream.read(1))
            number |= (byte & 127) << shift
            if byte < 128:
                break
        return number

    def text() -> bytes:
        return stream.read(int.from_bytes(stream.read(2)))

    def skip_properties() -> None:
        if version == 5:
            stream.read(varying_number())

    varying_number()
    text()  # the protocol's name
    version, flags = stream.read(4).ljust(2, b"\0")[:2]
    skip_properties()
    text()  # the client's id
    if flags & _WILL:
        skip_properties()
        text()
        text()
    return [text() for flag in (_USERNAME, _PASSWORD) if flags & flag]


class Secrets:
    def __init__(self) -> None:
        self._seen: set[tuple[bytes, bool]] = set()
        self._as_on_a_board = SerialLog(Path(os.devnull), lambda: 0.0)
        self._whole_words: list[bytes] = []

    def add(self, secret: bytes, *, is_network_name: bool = False) -> None:
        """A very short one counts only as a whole word, and a name such as `home` not within a topic."""
        if not secret.strip() or (secret, is_network_name) in self._seen or len(self._seen) >= _MOST_SECRETS:
            return
        if is_network_name:
            self._whole_words.append(rb"(?<![\w/])%s(?![\w/])" % re.escape(secret))
        elif len(secret) < _SHORTEST_DISTINCT_BYTES:
            self._whole_words.append(rb"(?<!\w)%s(?!\w)" % re.escape(secret))
        else:
            self._as_on_a_board.hide(secret.decode(errors="surrogateescape"))
        self._seen.add((secret, is_network_name))

    def redact(self, text: bytes) -> bytes:
        text = self._as_on_a_board.redact(text)
        return re.sub(b"|".join(self._whole_words), b"[secret]", text) if self._whole_words else text

    def in_words(self, text: bytes) -> str:
        """Makes the text fit for an error message."""
        return self._as_on_a_board.in_words(self.redact(text))
