"""The ROM loaders of three chips and esptool's stub, as far as esptool uses them.

It shows what esptool accepts, not how silicon behaves.
"""

import hashlib
import operator
import struct
import zlib
from functools import reduce

FLASH_BYTES = 2**20
SECTOR_BYTES = 4096

_END, _ESCAPE = b"\xc0", b"\xdb"
_HEAD = struct.Struct("<BBHI")
_BLOCK_HEAD_BYTES = 16
_OK, _INVALID, _BAD_CHECKSUM = b"\0\0", b"\1\5", b"\1\7"
_SYNC = 0x08
_SECURITY_INFO = 0x14
_READ_ID, _ID_OF_1_MB = 0x9F, 0x1440EF
# The SPI controller's command register, the one that holds the flash's command, and the one for its answer.
_SPI = {
    "esp8266": (0x60000200, 0x60000224, 0x60000240),
    "esp32": (0x3FF42000, 0x3FF42024, 0x3FF42080),
    "esp32c3": (0x60002000, 0x60002020, 0x60002058),
}


def _registers(chip, mac):
    """Those that say which chip it is, which crystal it has (by the UART's divider), and its MAC."""
    high, low = int.from_bytes(mac[:2]), int.from_bytes(mac[2:])
    return {
        "esp8266": {
            0x40001000: 0xFFF0C101,
            0x60000014: 451,
            0x3FF00050: mac[5] << 24,
            0x3FF00054: mac[3] << 8 | mac[4],
            0x3FF0005C: int.from_bytes(mac[:3]),
        },
        "esp32": {0x40001000: 0x00F01D83, 0x3FF40014: 347, 0x3FF5A004: low, 0x3FF5A008: high},
        "esp32c3": {0x60008844: low, 0x60008848: high},
    }[chip]


class Loader:
    """`flash` has `read(address, size)` and `write(address, data)`. `send` takes bytes for the host."""

    def __init__(self, flash, mac, send, chip="esp8266"):
        self._flash, self._send = flash, send
        self._pending = b""
        self._stub = False
        self._address, self._inflater = 0, None
        self._registers, self._spi = _registers(chip, mac), _SPI[chip]
        self._in_rom = {
            0x02: self._begin,
            0x03: self._write,
            0x04: self._agree,
            0x05: self._agree,
            0x06: self._agree,
            0x07: self._agree,
            0x09: self._write_register,
        }
        if chip != "esp8266":
            self._in_rom[0x0D] = self._agree
        if chip == "esp32c3":
            self._in_rom[_SECURITY_INFO] = lambda payload: struct.pack("<12xII", 5, 3)
        self._in_stub = self._in_rom | {
            0x0B: self._agree,
            0x0D: self._agree,
            0x0F: self._agree,
            0x10: self._begin,
            0x11: lambda payload: self._write(payload, self._inflater.decompress),
            0x12: self._agree,
            0x13: lambda payload: hashlib.md5(self._flash.read(*struct.unpack_from("<II", payload))).digest(),
        }

    def receive(self, data):
        *frames, self._pending = (self._pending + data).split(_END)
        for frame in frames:
            request = frame.replace(b"\xdb\xdc", _END).replace(b"\xdb\xdd", _ESCAPE)
            if len(request) >= _HEAD.size and request[0] == 0:
                _, operation, _, checksum = _HEAD.unpack_from(request)
                self._obey(operation, checksum, request[_HEAD.size :])

    def _obey(self, operation, checksum, payload):
        action = (self._in_stub if self._stub else self._in_rom).get(operation)
        if operation == _SYNC:
            for _ in range(8):
                self._reply(operation, _OK, 0 if self._stub else 0x20120707)
        elif operation == 0x0A:
            self._reply(operation, _OK, self._registers.get(int.from_bytes(payload[:4], "little"), 0))
        elif action is None:
            self._reply(operation, _INVALID)
        elif operation in (0x03, 0x07, 0x11) and checksum != reduce(
            operator.xor, payload[_BLOCK_HEAD_BYTES:], 0xEF
        ):
            self._reply(operation, _BAD_CHECKSUM)
        else:
            self._reply(operation, (action(payload) or b"") + _OK)
            if operation == 0x06:
                self._stub = True
                self._frame(b"OHAI")

    def _agree(self, payload):
        pass

    def _write_register(self, payload):
        address, value = struct.unpack_from("<II", payload)
        command, flash_command, answer = self._spi
        if address != command:
            self._registers[address] = value
        elif self._registers.get(flash_command, 0) & 0xFF == _READ_ID:
            self._registers[answer] = _ID_OF_1_MB

    def _begin(self, payload):
        size, _, _, self._address = struct.unpack_from("<IIII", payload)
        self._inflater = zlib.decompressobj()
        self._flash.write(self._address, b"\xff" * (size + -size % SECTOR_BYTES))

    def _write(self, payload, decode=bytes):
        data = decode(payload[_BLOCK_HEAD_BYTES:])
        self._flash.write(self._address, data)
        self._address += len(data)

    def _reply(self, operation, body, value=0):
        self._frame(_HEAD.pack(1, operation, len(body), value) + body)

    def _frame(self, frame):
        self._send(_END + frame.replace(_ESCAPE, b"\xdb\xdd").replace(_END, b"\xdb\xdc") + _END)
