"""Seeded loss and a fixed delay on every IP packet of the virtual device."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pydantic import Field

from pytest_mqtls.errors import BadInput
from pytest_mqtls.roles import Broker, Counts, Link, Section, Site
from pytest_mqtls.virtual.world import DEFAULT_DELAY_MS, World, world_of
from pytest_mqtls.workloads.conditions import Conditions

CLOCK = World


class Settings(Section):
    delay_ms: float = Field(DEFAULT_DELAY_MS, ge=0, le=10_000)


class VirtualLink:
    burst_packets = 1.0

    def __init__(self, settings: Settings, world: World) -> None:
        self.identity: Mapping[str, str] = {"kind": "virtual", "delay_ms": f"{settings.delay_ms:g}"}
        self._world = world
        self._delay_ms = world.delay_ms = settings.delay_ms

    @contextmanager
    def impair(self, conditions: Conditions) -> Iterator[Counts]:
        for name in ("jitter_ms", "rate_mbit_s"):
            if getattr(conditions, name):
                raise BadInput(f"the virtual link models loss and delay_ms, not {name}; that needs netem")
        world = self._world
        if world.counts is not None:
            raise BadInput("the link is impaired already; leave that context first")
        world.counts = Counts()
        world.loss = conditions.loss
        world.delay_ms = self._delay_ms if conditions.delay_ms is None else conditions.delay_ms
        try:
            yield world.counts
        finally:
            world.counts, world.loss, world.delay_ms = None, 0.0, self._delay_ms


@contextmanager
def connect(settings: Settings, site: Site, broker: Broker) -> Iterator[Link]:
    yield VirtualLink(settings, world_of(site, "link"))
