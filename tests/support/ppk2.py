"""A PPK2 behind a pseudo-terminal, as far as Nordic's program shows its protocol.

Unlike a real one, it keeps the supply on when its port is closed, so a test sees whether it was switched off.
"""

import os
import select
import threading
import time
import tty
from contextlib import suppress

import numpy as np

RATE_HZ = 100_000
RANGE_ENDS_A = (50e-6, 500e-6, 5e-3, 50e-3)
# Made up, and of the size that real kits state.
CONSTANTS = {
    "R": (1002.5, 101.9, 10.24, 0.971, 0.0551),
    "GS": (0.0, 121.5, 19.25, 2.75, 0.081),
    "GI": (1.0, 0.972, 0.963, 0.955, 0.961),
    "O": (104.5, 70.25, 60.5, 48.75, 82.0),
    "S": (5e-8, 6e-7, 5.5e-6, 6e-5, 0.003),
    "I": (-1.1e-7, -1.5e-6, 3e-5, -4e-4, -0.0095),
    "UG": (1.0, 1.0, 1.01, 0.99, 1.0),
}
METADATA = (
    "Calibrated: 0\n"
    + "".join(
        f"{name}{at}: {value:.10f}\n" for name, row in CONSTANTS.items() for at, value in enumerate(row)
    )
    + "VDD: 3000\nHW: 4242\nmode: 2\nIA: 56\nEND\n"
)
_ARGUMENT_BYTES = {0x0C: 1, 0x0D: 2, 0x11: 1}
_TICK_S = 0.004


def encode(amperes, volts, first=0, random=None):
    """The samples of these currents, counted from `first`. With `random`, they have a little noise."""
    ranges = np.searchsorted(RANGE_ENDS_A, amperes)
    r, gs, gi, o, s, i, ug = (np.array(row)[ranges] for row in CONSTANTS.values())
    wanted = amperes / ug - s * volts - i
    x = 2 * wanted / (gi + np.sqrt(gi**2 + 4 * gs * wanted))
    steps = (x * r * 163_840 / 1.8 + o) / 4
    if random:
        steps += random.uniform(-1, 1, len(steps))
    counters = (first + np.arange(len(steps))) % 64
    words = steps.round().clip(0, 0x3FFF).astype(np.int64) | ranges << 14 | counters << 18 | 0xA5 << 24
    return words.astype("<u4").tobytes()


class Ppk2:
    """A context manager. `load` gives the amperes at many times, and `switched` hears of the supply."""

    def __init__(self, load, switched=lambda on: None, metadata=METADATA):
        self.commands = []
        self.on, self.volts = False, 3.0
        self.to_lose = 0
        """The next so many samples are not sent."""
        self._load, self._switched, self._metadata = load, switched, metadata
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self._started_s, self._sent = None, 0
        self._unsent = bytearray()
        self._random = np.random.default_rng(0)
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)

    def _serve(self):
        heard = b""
        while not self._unplugged.is_set():
            if select.select([self._master], [self._master] * bool(self._unsent), [], _TICK_S)[0]:
                heard += os.read(self._master, 256)
            self._sample()
            while heard and len(heard) > (size := _ARGUMENT_BYTES.get(heard[0], 0)):
                self._obey(heard[: size + 1])
                heard = heard[size + 1 :]
            with suppress(BlockingIOError):
                del self._unsent[: os.write(self._master, self._unsent)]

    def _sample(self):
        if self._started_s is None:
            return
        due = int((time.monotonic() - self._started_s) * RATE_HZ)
        lost = min(self.to_lose, due - self._sent)
        self.to_lose -= lost
        first, self._sent = self._sent + lost, due
        if due > first:
            amperes = self._load(self._started_s + np.arange(first, due) / RATE_HZ) * self.on
            self._unsent += encode(amperes, self.volts, first, self._random)

    def _obey(self, command):
        self.commands.append(command.hex(" "))
        match list(command):
            case [0x19]:
                self._unsent += self._metadata.encode()
            case [0x06]:
                self._started_s, self._sent = time.monotonic(), 0
            case [0x07]:
                self._started_s = None
                self._unsent.clear()
            case [0x0D, high, low]:
                self.volts = (high * 256 + low) / 1000
            case [0x0C, on] if bool(on) != self.on:
                self.on = bool(on)
                self._switched(self.on)
