"""Modelled energy: the time in each power state, times that state's current."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field

from pytest_mqtls.roles import Meter, Section, Site
from pytest_mqtls.trials import Accuracy
from pytest_mqtls.virtual.world import Power, World, world_of

CLOCK = World
SUPPLY_V = 3.3


class Settings(Section):
    awake_ma: float = Field(70, gt=0)
    idle_ma: float = Field(15, ge=0)
    sleep_ma: float = Field(0.02, ge=0)
    # The limits of the paper's meter. They widen the bands, and are never added to a reading.
    gain_limit: float = Field(0.001, ge=0, le=1)
    offset_limit_w: float = Field(0.0006, ge=0)
    timebase_limit: float = Field(0.0001, ge=0, le=1)


class VirtualMeter:
    def __init__(self, settings: Settings, world: World) -> None:
        currents_ma = {
            Power.AWAKE: settings.awake_ma,
            Power.IDLE: settings.idle_ma,
            Power.ASLEEP: settings.sleep_ma,
        }
        self.accuracy = Accuracy(
            f"virtual {'/'.join(f'{ma:g}' for ma in currents_ma.values())} mA",
            settings.gain_limit,
            settings.offset_limit_w,
            settings.timebase_limit,
            modelled=True,
        )
        self._watts = {state: SUPPLY_V * ma / 1000 for state, ma in currents_ma.items()}
        self._world = world

    def energy_j(self, start_s: float, end_s: float) -> float:
        joules = 0.0
        for from_s, to_s, state in self._world.spans(start_s, end_s):
            joules += (to_s - from_s) * self._watts[state]
        return joules

    def trace(self, start_s: float, end_s: float) -> list[tuple[float, float]]:
        return [(from_s, self._watts[state]) for from_s, _, state in self._world.spans(start_s, end_s)]


@contextmanager
def connect(settings: Settings, site: Site) -> Iterator[Meter]:
    yield VirtualMeter(settings, world_of(site, "meter"))
