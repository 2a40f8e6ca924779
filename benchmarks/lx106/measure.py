"""Every handshake, in QEMU and on the virtual device, against one Mosquitto."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.lx106 import build
from benchmarks.lx106.emulate import Run, emulate
from benchmarks.lx106.table import HANDSHAKES
from pytest_mqtls.errors import RigFault
from pytest_mqtls.roles import Broker, Site
from pytest_mqtls.virtual.host import device
from pytest_mqtls.workloads.scenario import Scenario, Tls

_MHZ = 80


@dataclass(frozen=True)
class Measured:
    runs: dict[Tls, Run]
    section_bytes: dict[str, int]

    def wholes(self) -> dict[str, float]:
        return {str(tls): run.connect.instructions for tls, run in self.runs.items()}


def measure(elf: Path, broker: Broker) -> Measured:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = pool.map(lambda tls: emulate(elf, broker.endpoint(tls), tls), HANDSHAKES)
        return Measured(dict(zip(HANDSHAKES, runs, strict=True)), build.section_bytes(elf))


def charged(site: Site, broker: Broker) -> dict[str, float]:
    """The instructions that the virtual device pays for each handshake: its table's sum, as it adds it up."""

    def connect_s(tls: Tls, cycles_per_instruction: float) -> float:
        settings = device.Settings(cpu_mhz=_MHZ, cycles_per_instruction=cycles_per_instruction)
        [cycle] = device.VirtualDevice(settings, site, broker).run(Scenario("ce", tls=tls, period_s=60), 1, 0)
        if cycle.connect_s is None or cycle.resumed != tls.resume:
            raise RigFault(f"{tls} did not work on the virtual device: {cycle.error or 'it did not resume'}")
        return cycle.connect_s

    # Computing for no time leaves the network's share.
    return {str(tls): (connect_s(tls, 1) - connect_s(tls, 0)) * _MHZ * 1e6 for tls in HANDSHAKES}
