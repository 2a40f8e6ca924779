"""What it costs to take in a PPK2's samples, and how far their energy is from the truth.

    python -m benchmarks.ppk2_hour [MINUTES]

First an hour of samples is played to the driver as fast as it takes them. Then an emulated kit, in a process
of its own, sends them through a pseudo-terminal in real time for MINUTES (2), which adds the pump.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from pytest_mqtls.drivers.meter import ppk2
from pytest_mqtls.drivers.meter.ppk2 import pump
from pytest_mqtls.drivers.meter.ppk2.ranges import RangeLedger
from pytest_mqtls.drivers.meter.ppk2.samples import RATE_HZ, Calibration, Decoder, parse_metadata
from pytest_mqtls.drivers.meter.ppk2.stream import Stream
from pytest_mqtls.drivers.meter.trace import sampling
from pytest_mqtls.roles import Accuracy, Site
from pytest_mqtls.system.clock import WallClock
from tests.support.ppk2 import METADATA, Ppk2, encode

VOLTS, SLEEP_A, AWAKE_A, BURST_A = 3.3, 20e-6, 0.07, 0.3
PERIOD_S, AWAKE_S, BURST_EVERY_S, BURST_S = 10, 3, 0.03, 0.001
WAKE_C = AWAKE_S * (AWAKE_A + (BURST_A - AWAKE_A) * BURST_S / BURST_EVERY_S)
HOUR_S, PIECE_S = 3600, 0.05
TRUE_W = VOLTS * (WAKE_C + SLEEP_A * (PERIOD_S - AWAKE_S)) / PERIOD_S


def load(times_s):
    """A board that wakes every ten seconds, and transmits in short bursts while it is awake."""
    since_s = times_s % PERIOD_S
    awake_a = np.where(since_s % BURST_EVERY_S < BURST_S, BURST_A, AWAKE_A)
    return np.where(since_s < AWAKE_S, awake_a, SLEEP_A)


def report(what, share, most_bytes, joules, seconds):
    error = joules / (TRUE_W * seconds) - 1
    print(
        f"{what}: {share:.1%} of one core, {most_bytes / 1e6:.0f} MB, energy off by {error:+.4%}", flush=True
    )


class Recording:
    """The pump's output for one period, over and over. Each piece arrives up to a millisecond late."""

    def __init__(self, began_s):
        random, size = np.random.default_rng(0), round(PIECE_S * RATE_HZ)
        self._pieces = [
            encode(load((first + np.arange(size) + 0.5) / RATE_HZ), VOLTS, first, random)
            for first in range(0, PERIOD_S * RATE_HZ, size)
        ]
        self._parts = self._played(began_s, random)

    def read(self, size):
        return next(self._parts)

    def _played(self, began_s, random):
        for number in count():
            piece = self._pieces[number % len(self._pieces)]
            yield pump.HEADER.pack(began_s + (number + 1) * PIECE_S + random.uniform(0, 0.001), len(piece))
            yield piece


def played(site):
    began_s = time.monotonic()
    recording, ledger = Recording(began_s), RangeLedger()
    stream, cpu_s = Stream(Decoder(Calibration(parse_metadata(METADATA), VOLTS))), time.process_time()
    with sampling(
        lambda stop: ppk2.readings(recording, stream, ledger, VOLTS, stop), Accuracy("played"), site, HOUR_S
    ) as trace:
        starts_s = began_s + PERIOD_S / 2 + np.arange(0, HOUR_S, 60)
        joules = sum(trace.energy_j(start_s, start_s + 60) for start_s in starts_s)
    most_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report("an hour, played", (time.process_time() - cpu_s) / HOUR_S, most_bytes, joules, HOUR_S)
    print(f"its trace takes {(site.logs / 'meter-1.csv').stat().st_size / 1e6:.0f} MB", flush=True)


def serve(pipe):
    with Ppk2(load) as kit:
        pipe.send(kit.port)
        pipe.recv()


def in_real_time(site, seconds):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    with ppk2.connect(ppk2.Settings(port=ours.recv(), supply_v=VOLTS, emulated=True), site) as meter:
        meter.switch(True)
        me = psutil.Process()
        measured = [me, *(one for one in me.children() if "pump.py" in " ".join(one.cmdline()))]
        first_s = (time.monotonic() // PERIOD_S + 1.5) * PERIOD_S  # in the middle of a sleep
        began_s, cpu_s = time.monotonic(), -sum(sum(one.cpu_times()[:2]) for one in measured)
        joules = sum(meter.energy_j(at_s, at_s + 60) for at_s in first_s + np.arange(0, seconds, 60))
        cpu_s += sum(sum(one.cpu_times()[:2]) for one in measured)
        share, pump_bytes = cpu_s / (time.monotonic() - began_s), measured[1].memory_info().rss
        report(f"{seconds} s in real time", share, me.memory_info().rss + pump_bytes, joules, seconds)
        print(f"the pump takes {pump_bytes / 1e6:.0f} MB of that")
    ours.send("stop")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        site = Site("benchmark", WallClock(), folder, folder, folder)
        played(site)
        in_real_time(site, 60 * int(sys.argv[1] if sys.argv[1:] else 2))
