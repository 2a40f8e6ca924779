"""The virtual rig against real Linux TCP: many boards run at once in real time, under nftables' loss."""

import math
import queue
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import IPv4Address
from statistics import fmean, variance

from pytest_mqtls.drivers.broker import process
from pytest_mqtls.drivers.device.dialogue import Dialogue
from pytest_mqtls.drivers.device.images import build_image
from pytest_mqtls.drivers.device.job import Job, Wifi
from pytest_mqtls.drivers.device.serial_line import Chunk
from pytest_mqtls.drivers.device.timeline import Timeline
from pytest_mqtls.drivers.link import nftables
from pytest_mqtls.resources import bundled
from pytest_mqtls.roles import Site
from pytest_mqtls.system.clock import WallClock
from pytest_mqtls.virtual.host.device import Settings
from pytest_mqtls.workloads.conditions import Conditions
from tests.support import virtual
from tests.support.bench import image
from tests.support.bench.chip import BAUD, PASSWORD, SSID, Chip, Model
from tests.support.bench.network import HOST_ADDRESS, HOST_INTERFACE, RADIO_INTERFACE, network

_LIKE_VIRTUAL = Model(rom_s=0, **{name: value for name, value in Settings() if hasattr(Model, name)})


class Wire:
    """A chip's UART without an adapter, which would take three more threads a board."""

    baud, clock = BAUD, staticmethod(time.monotonic)

    def __init__(self, chip):
        self._chip, self._chunks = chip, queue.SimpleQueue()
        chip.transmit = lambda data, baud: self._chunks.put(Chunk(data, self.clock()))

    def reset(self):
        self._chip.stop()
        self._chunks = queue.SimpleQueue()
        self._chip.start()
        return self.clock()

    def write(self, data):
        self._chip.receive(data)

    def read(self, until_s):
        try:
            return self._chunks.get(timeout=max(0, until_s - self.clock()))
        except queue.Empty:
            return None


@dataclass(frozen=True)
class Figure:
    name: str
    virtual: float
    real: float
    allowed: float

    @property
    def agrees(self):
        return abs(self.virtual - self.real) <= self.allowed


def in_real_time(folder, cells, boards, cycles):
    """By cell: (delivered, awake_s) of each cycle of that many boards. The cells share one loss."""
    (loss,) = {cell.loss for cell in cells}
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    firmware = build_image(bundled("firmware"), image.build_command())
    site = Site("agreement", WallClock(), folder / "state", folder / "logs", folder)
    site.state.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(stack.enter_context(network()).entered())
        broker = stack.enter_context(process.connect(process.Settings(address=HOST_ADDRESS), site))
        link = stack.enter_context(
            nftables.connect(nftables.Settings(interface=HOST_INTERFACE), site, broker)
        )
        fleet = [*cells] * boards

        def run(number, cell):
            # Spread over a period, or the host's own queues would look like the cost of TLS.
            time.sleep(cell.period_s * number / len(fleet))
            with Chip(_LIKE_VIRTUAL, IPv4Address(HOST_ADDRESS) + 1 + number, RADIO_INTERFACE) as chip:
                chip.flash.write(0, firmware.content)
                dialogue = Dialogue(Wire(chip))
                assert dialogue.attention()
                job = Job(cell, cycles, broker.endpoint(cell.security), Wifi(SSID, PASSWORD))
                return Timeline(BAUD).cycles(job, dialogue.run(job))

        with link.impair(Conditions(loss)), ThreadPoolExecutor(len(fleet)) as pool:
            runs = list(pool.map(run, range(len(fleet)), fleet))
        received = broker.received([cycle.id for run in runs for cycle in run])
    samples = {cell: [] for cell in cells}
    for cell, run in zip(fleet, runs, strict=True):
        samples[cell] += [(cycle.id in received, cycle.awake_s) for cycle in run]
    return samples


def compare(folder, cells, boards, cycles, virtual_cycles, z):
    """By cell: the two figures. Allowed are `z` standard errors of the difference, plus 0.02 and 3%."""
    real = in_real_time(folder, cells, boards, cycles)
    found = {}
    with virtual.site_and_broker(folder) as (site, broker):
        rig = virtual.Bench(site, broker)
        for seed, cell in enumerate(cells):
            result = rig.run(cell, virtual_cycles, seed, delay_ms=0)  # a veth pair has none
            delivered, awake_s = zip(*real[cell], strict=True)
            found[cell] = [
                _figure("delivered", result.delivered, delivered, z, 0.02),
                _figure("awake_s", [c.awake_s for c in result.cycles], awake_s, z, 0.03 * fmean(awake_s)),
            ]
    return found


def _figure(name, modelled, real, z, margin):
    error = math.sqrt(sum(variance(map(float, side)) / len(side) for side in (modelled, real)))
    return Figure(name, fmean(modelled), fmean(real), z * error + margin)
