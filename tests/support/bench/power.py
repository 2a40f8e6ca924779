"""The board's modelled power: the time in each state, times that state's current."""

import os
import struct
import threading
import time
from bisect import bisect_right

import numpy as np

VOLTS = 3.3
AWAKE, IDLE, ASLEEP, OFF = range(4)
_EVENT = struct.Struct("ddd")  # when, the state, and for how long it will sleep


class Power:
    """The firmware and the chip append to one file, so a reading never waits for another thread."""

    def __init__(self, awake_ma, idle_ma, sleep_ma):
        self._watts = [VOLTS * ma / 1000 for ma in (awake_ma, idle_ma, sleep_ma, 0)]
        self.fd = os.memfd_create("power")
        self._events = [(0.0, ASLEEP, 0.0)]
        self._lock = threading.Lock()

    def close(self):
        os.close(self.fd)

    def enter(self, state):
        now_s = time.monotonic()
        os.write(self.fd, _EVENT.pack(now_s, state, 0))
        return now_s

    def events(self):
        with self._lock:
            while data := os.pread(self.fd, 1000 * _EVENT.size, (len(self._events) - 1) * _EVENT.size):
                self._events += _EVENT.iter_unpack(data)
            return self._events

    def amperes(self, times_s):
        events = self.events()
        recent = np.array(events[bisect_right(events, times_s[0], key=lambda event: event[0]) - 1 :])
        states = recent[np.searchsorted(recent[:, 0], times_s, side="right") - 1, 1]
        return np.array(self._watts)[states.astype(int)] / VOLTS

    def energy_j(self, start_s, end_s):
        events, joules = self.events(), 0.0
        index = bisect_right(events, end_s, key=lambda event: event[0])
        while end_s > start_s:
            index -= 1
            since_s = max(start_s, events[index][0])
            joules += self._watts[int(events[index][1])] * (end_s - since_s)
            end_s = since_s
        return joules
