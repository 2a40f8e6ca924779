"""A virtual rig put together by hand, for tests and benchmarks of its parts."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from pytest_mqtls.drivers.broker import process
from pytest_mqtls.resources import bundled
from pytest_mqtls.roles import Site
from pytest_mqtls.virtual import link, meter
from pytest_mqtls.virtual.host import device
from pytest_mqtls.virtual.world import World
from pytest_mqtls.workloads.conditions import Conditions

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-no-pie", "-O1")


@dataclass
class Result:
    cycles: list
    delivered: list
    energy_j: list
    counts: object


class Bench:
    def __init__(self, site, broker, compiler_flags=(), **device_settings):
        self.site, self.broker = site, broker
        self.device = device.VirtualDevice(device.Settings(**device_settings), site, broker, compiler_flags)
        self.link = link.VirtualLink(link.Settings(), site.clock)
        self.meter = meter.VirtualMeter(meter.Settings(), site.clock)

    def run(self, scenario, count, seed=0, **conditions):
        with self.link.impair(Conditions(scenario.loss, **conditions)) as counts:
            cycles = self.device.run(scenario, count, seed)
        received = self.broker.received([cycle.id for cycle in cycles])
        energy_j = [self.meter.energy_j(cycle.start_s, cycle.end_s) for cycle in cycles]
        return Result(cycles, [cycle.id in received for cycle in cycles], energy_j, counts)


@contextmanager
def site_and_broker(folder, state=None, **broker_settings):
    """Certificates are made afresh unless `state` holds them."""
    site = Site("test", World(), state or folder / "state", folder / "logs", folder)
    for made in (site.state, site.logs):
        made.mkdir(parents=True, exist_ok=True)
    with process.connect(process.Settings(**broker_settings), site) as broker:
        yield site, broker


def mutant(folder, file, old, new):
    """A copy of the firmware with one change."""
    shutil.copytree(bundled("firmware") / "core", folder / "core")
    source = (folder / "core" / file).read_text()
    assert source.count(old) == 1, f"{file} no longer holds {old!r} once"
    (folder / "core" / file).write_text(source.replace(old, new))
    return folder
