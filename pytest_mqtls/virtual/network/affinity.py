"""Keeps the simulator and the broker on one core.

They only ever take turns. On two cores, each turn must first wake a core up, which nearly doubles the time.
"""

import ctypes
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LIBC = ctypes.CDLL(None)
_CREDENTIALS = struct.Struct("3i")
_TAKEN: set[int] = set()
"""By this process's other virtual rig."""


@contextmanager
def on_this_core(to_broker: socket.socket) -> Iterator[None]:
    """For this thread, its new children and the broker. Between blocks, the scheduler may move us."""
    broker = _CREDENTIALS.unpack(
        to_broker.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )[0]
    allowed = os.sched_getaffinity(0)

    def confine(cores: set[int]) -> None:
        for process in (0, broker):
            with suppress(OSError):  # a broker that has died is reported elsewhere
                os.sched_setaffinity(process, cores)

    free = allowed - _TAKEN or allowed
    core = min({_LIBC.sched_getcpu()} & free or free)
    _TAKEN.add(core)
    confine({core})
    try:
        yield
    finally:
        _TAKEN.discard(core)
        confine(allowed)
