"""The firmware's core, built for this host and run in virtual time against the real broker."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from pydantic import Field

from pytest_mqtls.drivers.device.console import Parser
from pytest_mqtls.drivers.device.job import Job
from pytest_mqtls.resources import bundled
from pytest_mqtls.roles import Broker, Cycle, Section, Site
from pytest_mqtls.virtual.host import costs
from pytest_mqtls.virtual.host.build import Build, build
from pytest_mqtls.virtual.host.simulator import Outcome, simulate
from pytest_mqtls.virtual.network import wiring
from pytest_mqtls.virtual.world import Power, seconds, world_of
from pytest_mqtls.workloads.scenario import Scenario

# Where the simulated broker host is. No packet with this address leaves the simulator.
_BROKER_ADDRESS = "192.0.2.1"
_BROKER_PORT = 1883
_SLOWEST_HANDSHAKE_INSTRUCTIONS = 2e9
_COUNTED = ("wire_bytes", "console_bytes", "flash_erases")


class Settings(Section):
    boot_s: float = Field(0.13, ge=0, le=10)
    join_s: float = Field(2.9, ge=0, le=60)
    """The median of a log-normal distribution."""
    join_spread: float = Field(0.15, ge=0, le=2)
    """The standard deviation of its logarithm."""
    cpu_mhz: float = Field(80, ge=1, le=10_000)
    cycles_per_instruction: float = Field(1.5, ge=0, le=100)
    baud: int = Field(115_200, ge=300, le=5_000_000)
    flash_erase_ms: float = Field(45, ge=0, le=60_000)
    flash_page_ms: float = Field(0.7, ge=0, le=60_000)


class VirtualDevice:
    modelled = True
    repeatable = True

    def __init__(
        self, settings: Settings, site: Site, broker: Broker, compiler_flags: Sequence[str] = ()
    ) -> None:
        self.identity: Mapping[str, str] = {"kind": "virtual"} | {
            name: f"{value:g}" for name, value in settings
        }
        self.log = site.logs / "serial.log"
        self.pcap: Path | None = None
        """If set, the packets of each run are added to this file."""
        self._world = world_of(site, "device")
        self._broker = broker
        self._compiler_flags = compiler_flags
        self._build: Build | None = None
        self._instruction_us = settings.cycles_per_instruction / settings.cpu_mhz
        self._model = {
            "boot_us": round(settings.boot_s * 1e6),
            "join_us": settings.join_s * 1e6,
            "join_spread": settings.join_spread,
            "instruction_us": self._instruction_us,
            "baud": settings.baud,
            "flash_erase_us": settings.flash_erase_ms * 1000,
            "flash_page_us": settings.flash_page_ms * 1000,
            **{f"cost_{operation}": count for operation, count in costs.instructions().items()},
        }

    def load(self, firmware: Path | None) -> str:
        self._build = build(firmware or bundled("firmware"), self._compiler_flags)
        return self._build.firmware_hash

    def run(self, scenario: Scenario, count: int, seed: int) -> list[Cycle]:
        self._build = self._build or build(bundled("firmware"), self._compiler_flags)
        endpoint = self._broker.endpoint(scenario.security)
        job = Job(scenario, count, replace(endpoint, port=_BROKER_PORT), address=_BROKER_ADDRESS)
        settings: dict[str, object] = {
            **self._model,
            "count": count,
            "cycle_limit_us": round(
                job.longest_silence_s * 1e6 + _SLOWEST_HANDSHAKE_INSTRUCTIONS * self._instruction_us
            ),
        }
        with wiring.wired(self._world, self._broker, seed, tls=scenario.security, pcap=self.pcap) as network:
            settings["network"] = network
            outcome = simulate(self._build.executable, settings, b"".join(job.lines), 120 + count)
        with self.log.open("ab") as log:
            log.write(
                f"# {scenario}, seed {seed}, firmware {self._build.firmware_hash}\n".encode()
                + outcome.console
            )
        outcome.check(self.log)
        began_s = self._world.now()
        self._account(outcome)
        return self._cycles(job, outcome, began_s, self._build.static_ram_bytes)

    def _account(self, outcome: Outcome) -> None:
        changes = [(seconds(time_us), Power(state)) for time_us, state in outcome.seen["power"]]
        self._world.advance([(0.0, Power.AWAKE), *changes], seconds(outcome.seen["end"][0][0]))
        wiring.count(self._world, outcome.seen["up"][0], outcome.seen["down"][0])

    def _cycles(self, job: Job, outcome: Outcome, began_s: float, static_ram_bytes: int) -> list[Cycle]:
        """Times, power and bytes are as the simulator saw them, whatever the firmware says."""
        records = Parser().feed(outcome.console)
        for record in records:
            job.acknowledges(record, 0)
        reports = [record for record in records if record.kind == "cycle"]
        marks = outcome.seen["mark"]
        if [report.number("index") for report in reports] != list(range(job.count)) or len(
            marks
        ) != job.count + 1:
            what = (
                f"asked for {job.count} cycles, it ran {max(len(marks) - 1, 0)} and reported {len(reports)}"
            )
            raise outcome.failure(what, self.log)
        cycles = []
        joins_us = [time_us for time_us, _ in (*outcome.seen["join"], *outcome.seen["end"])]
        totals = [(*mark, *usage) for mark, usage in zip(marks, outcome.seen["usage"], strict=True)]
        for report, ((start_us, *before), (end_us, *after)) in zip(reports, pairwise(totals), strict=True):
            start_s, end_s = began_s + seconds(start_us), began_s + seconds(end_us)
            spans = self._world.spans(start_s, end_s)
            awake_s = sum((to_s - from_s for from_s, to_s, state in spans if state is Power.AWAKE), 0.0)
            cycle = job.cycle(report, start_s, end_s, awake_s)
            used = {name: float(b - a) for name, a, b in zip(_COUNTED, before, after, strict=True)}
            used["static_ram_bytes"] = float(static_ram_bytes)
            if job.scenario.pattern == "odp":
                joined_us = joins_us[bisect_left(joins_us, start_us)]
                used["boot_s"] = min(seconds(joined_us - start_us), awake_s)
            cycles.append(replace(cycle, timings={**cycle.timings, **used}))
        return cycles
