"""A program of its own that empties a PPK2's port: python pump.py FD

The kernel holds only about 10 ms of samples, and a thread of a busy pytest could not come back that often.
The pump writes what it reads to its standard output, in pieces that each begin with a `HEADER`. However it
is told to end, also by the death of the run, it switches the board's supply off first.
"""

import os
import select
import signal
import struct
import sys
import time
from contextlib import suppress

HEADER = struct.Struct("<dI")
"""The latest time at which the piece's last byte can have been sent, by `time.monotonic`, and its size."""
SUPPLY_OFF, STOP = b"\x0c\x00", b"\x07"
COMMAND_GAP_S = 0.02
"""Each command travels in a USB packet of its own, as it does from Nordic's program."""

_BYTES_PER_S = 400_000
_PIECE_S = 0.05
_READ_BYTES = 65_536
_WORTH_A_READ_BYTES, _PAUSE_S = 1024, 0.001
_BACKLOG_BYTES = 60 * _BYTES_PER_S


def _piece(port: int) -> bytes:
    """Raises EOFError if the kit has gone."""
    data, began_s, arrived_s = bytearray(), float("inf"), 0.0
    until_s = time.monotonic() + _PIECE_S
    while (left_s := until_s - time.monotonic()) > 0 and select.select([port], [], [], left_s)[0]:
        if not (read := os.read(port, _READ_BYTES)):
            raise EOFError
        data += read
        arrived_s = time.monotonic()
        began_s = min(began_s, arrived_s - len(data) / _BYTES_PER_S)
        if len(read) < _WORTH_A_READ_BYTES:
            time.sleep(_PAUSE_S)
    sent_s = min(arrived_s, began_s + len(data) / _BYTES_PER_S)
    return HEADER.pack(sent_s, len(data)) + data if data else b""


def main(port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.set_blocking(sys.stdout.fileno(), False)
    backlog = bytearray()
    try:
        while True:
            piece = _piece(port)
            if len(backlog) < _BACKLOG_BYTES:  # beyond that, the reader finds the samples lost
                backlog += piece
            with suppress(BlockingIOError):
                del backlog[: os.write(sys.stdout.fileno(), backlog)]
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.write(port, SUPPLY_OFF)
        time.sleep(COMMAND_GAP_S)
        os.write(port, STOP)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, EOFError, OSError):
        main(int(sys.argv[1]))
