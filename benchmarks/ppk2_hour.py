"""Takes in a PPK2's samples in real time, and reports the cost and the error of the energy.

    python -m benchmarks.ppk2_hour [MINUTES]

An emulated kit, in a process of its own, sends 100,000 samples a second through a pseudo-terminal. The CPU
time and the memory are those of the driver and its pump together.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from pytest_mqtls.drivers.meter import ppk2
from pytest_mqtls.roles import Site
from pytest_mqtls.system.clock import WallClock
from tests.support.ppk2 import Ppk2

VOLTS, SLEEP_A, AWAKE_A, BURST_A = 3.3, 20e-6, 0.07, 0.3
PERIOD_S, AWAKE_S, BURST_EVERY_S, BURST_S = 10, 3, 0.03, 0.001
WAKE_C = AWAKE_S * (AWAKE_A + (BURST_A - AWAKE_A) * BURST_S / BURST_EVERY_S)
TRUE_W = VOLTS * (WAKE_C + SLEEP_A * (PERIOD_S - AWAKE_S)) / PERIOD_S


def load(times_s):
    """A board that wakes every ten seconds, and transmits in short bursts while it is awake."""
    since_s = times_s % PERIOD_S
    awake_a = np.where(since_s % BURST_EVERY_S < BURST_S, BURST_A, AWAKE_A)
    return np.where(since_s < AWAKE_S, awake_a, SLEEP_A)


def serve(pipe):
    with Ppk2(load) as kit:
        pipe.send(kit.port)
        pipe.recv()


def main(minutes):
    ours, theirs = multiprocessing.Pipe()
    kit = multiprocessing.Process(target=serve, args=[theirs], daemon=True)
    kit.start()
    settings = ppk2.Settings(port=ours.recv(), supply_v=VOLTS, emulated=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ppk2.connect(settings, Site("benchmark", WallClock(), folder, folder, folder)) as meter:
            meter.switch(True)
            me = psutil.Process()
            measured = [me, *(one for one in me.children() if "pump.py" in " ".join(one.cmdline()))]
            first_s = (time.monotonic() // PERIOD_S + 1.5) * PERIOD_S  # in the middle of a sleep
            began_s, cpu_s = time.monotonic(), -sum(sum(one.cpu_times()[:2]) for one in measured)
            joules = bridged_s = most_bytes = 0
            for start_s in first_s + 60 * np.arange(minutes):
                joules += meter.energy_j(start_s, start_s + 60)
                bridged_s += meter.range_use(start_s, start_s + 60).bridged_s
                most_bytes = max(most_bytes, sum(one.memory_info().rss for one in measured))
            cpu_s += sum(sum(one.cpu_times()[:2]) for one in measured)
            share = cpu_s / (time.monotonic() - began_s)
        log_bytes = (folder / "meter-1.csv").stat().st_size
    ours.send("stop")
    error = joules / (TRUE_W * 60 * minutes) - 1
    print(f"{minutes} min: {share:.1%} of one core, {most_bytes / 1e6:.0f} MB, energy off by {error:+.4%}")
    print(f"{bridged_s * 1e3:.0f} ms bridged; the trace takes {log_bytes / 1e6:.1f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
