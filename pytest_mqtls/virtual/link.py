"""Seeded loss, delay and jitter on every IP packet of the virtual device."""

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
    jitter_ms: float = Field(0, ge=0, le=10_000)
    """Each packet's delay is drawn evenly from `delay_ms`, plus or minus this."""
    burst_packets: float = Field(1, ge=1, le=1000)
    """The mean length of a run of lost packets. At 1, each is lost independently."""


class VirtualLink:
    def __init__(self, settings: Settings, world: World) -> None:
        named = settings.model_dump(exclude_defaults=True) | {"delay_ms": settings.delay_ms}
        self.identity: Mapping[str, str] = {"kind": "virtual"} | {
            name: f"{value:g}" for name, value in named.items()
        }
        self.burst_packets = world.burst_packets = settings.burst_packets
        self._world = world
        self._settings = settings
        self._apply(Conditions(0.0))

    @contextmanager
    def impair(self, conditions: Conditions) -> Iterator[Counts]:
        if conditions.rate_mbit_s:
            raise BadInput(
                "the virtual link models loss, delay and jitter, not rate_mbit_s; that needs netem"
            )
        world = self._world
        if world.counts is not None:
            raise BadInput("the link is impaired already; leave that context first")
        world.counts = Counts()
        self._apply(conditions)
        try:
            yield world.counts
        finally:
            world.counts = None
            self._apply(Conditions(0.0))

    def _apply(self, conditions: Conditions) -> None:
        world, settings = self._world, self._settings
        world.loss = conditions.loss
        world.delay_ms = settings.delay_ms if conditions.delay_ms is None else conditions.delay_ms
        world.jitter_ms = settings.jitter_ms if conditions.jitter_ms is None else conditions.jitter_ms


@contextmanager
def connect(settings: Settings, site: Site, broker: Broker) -> Iterator[Link]:
    yield VirtualLink(settings, world_of(site, "link"))
