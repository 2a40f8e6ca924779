"""Files in the formats of an ESP32 build, around one of the bench's programs.

    python esp32.py PROGRAM APPLICATION [CHIP]    also writes the files that PlatformIO leaves beside it

It imports nothing of the project, so that a test can copy it into a user's repository.
"""

import hashlib
import operator
import struct
import sys
import zlib
from functools import reduce
from pathlib import Path

CHIPS = {"esp32": (0, 0x1000), "esp32c3": (5, 0), "esp32s3": (9, 0), "esp32c5": (23, 0x2000)}
"""The number in an image's header, and the bootloader's address."""
TABLE_ADDRESS = 0x8000
PARTITIONS = (
    ("nvs", 1, 2, 0x9000, 0x5000),
    ("otadata", 1, 0, 0xE000, 0x2000),
    ("app0", 0, 0x10, 0x10000, 0x60000),
    ("app1", 0, 0x11, 0x70000, 0x60000),
    ("spiffs", 1, 0x82, 0xD0000, 0x20000),
)
PROGRAM_AT = 24 + 8 + 256
"""After the header, the segment's header and the application's description."""
_ENTRY = struct.Struct("<2sBBII16sI")


def _image(chip, data):
    data += bytes(-len(data) % 4)
    header = struct.pack("<BBBBIB3xHBHH4xB", 0xE9, 1, 2, 0, 0x40080000, 0xEE, CHIPS[chip][0], 0, 0, 999, 1)
    content = header + struct.pack("<II", 0x3F400020, len(data)) + data
    content += bytes(15 - len(content) % 16) + bytes([reduce(operator.xor, data, 0xEF)])
    return content + hashlib.sha256(content).digest()


def application(program, chip="esp32"):
    packed = struct.pack("<8sII", b"EMULATE1", len(program), zlib.crc32(program)) + program
    return _image(chip, struct.pack("<I252x", 0xABCD5432) + packed)


def bootloader(chip="esp32"):
    return _image(chip, b"bootloader" * 600)


def table(partitions=PARTITIONS):
    entries = b"".join(_ENTRY.pack(b"\xaa\x50", *row, name.encode(), 0) for name, *row in partitions)
    return (entries + b"\xeb\xeb" + b"\xff" * 14 + hashlib.md5(entries).digest()).ljust(0xC00, b"\xff")


def booted_address(read, chip):
    """Where the program lies that a bootloader would start, or None. `read` takes an address and a size."""
    if (
        read(CHIPS[chip][1], len(bootloader(chip))) != bootloader(chip)
        or read(TABLE_ADDRESS, 0xC00) != table()
    ):
        return None
    sequence, checksum = struct.unpack("<I24xI", read(PARTITIONS[1][3], 32))
    chosen = (sequence - 1) % 2 if checksum == zlib.crc32(sequence.to_bytes(4, "little"), 0xFFFFFFFF) else 0
    return PARTITIONS[2 + chosen][3] + PROGRAM_AT


def write_build(path, program, chip="esp32"):
    path.write_bytes(application(program, chip))
    path.with_name("bootloader.bin").write_bytes(bootloader(chip))
    path.with_name("partitions.bin").write_bytes(table())
    return path


if __name__ == "__main__":
    write_build(Path(sys.argv[2]), Path(sys.argv[1]).read_bytes(), *sys.argv[3:])
