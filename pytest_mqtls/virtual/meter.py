"""Modelled energy: the time in each power state times its current, or what the emulated chip drew."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field

from pytest_mqtls.roles import Meter, Section, Site
from pytest_mqtls.trials import Accuracy
from pytest_mqtls.virtual.lx106.settings import ChipSettings
from pytest_mqtls.virtual.world import Draw, Power, World, world_of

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
        world.chip_currents_ma = _chip_currents_ma(settings)

    def energy_j(self, start_s: float, end_s: float) -> float:
        joules = 0.0
        for from_s, to_s, state in self._world.spans(start_s, end_s):
            joules += (to_s - from_s) * self._power_w(state)
        return joules

    def trace(self, start_s: float, end_s: float) -> list[tuple[float, float]]:
        return [(from_s, self._power_w(state)) for from_s, _, state in self._world.spans(start_s, end_s)]

    def _power_w(self, draw: Draw) -> float:
        return self._watts[draw] if isinstance(draw, Power) else SUPPLY_V * draw / 1000


def _chip_currents_ma(settings: Settings) -> dict[str, float]:
    """A user who has changed one of the three currents means it for either engine."""
    usual, chip = Settings.model_validate({}), ChipSettings()
    currents_ma = {}
    if settings.awake_ma != usual.awake_ma:
        currents_ma["radio_on_ma"] = settings.awake_ma
    if settings.sleep_ma != usual.sleep_ma:
        currents_ma["deep_sleep_ma"] = settings.sleep_ma
    if settings.idle_ma != usual.idle_ma:
        added_ma = settings.idle_ma - chip.rf_off_idle_ma
        currents_ma |= {name: ma + added_ma for name, ma in chip if name.startswith("rf_off_")}
    return currents_ma


@contextmanager
def connect(settings: Settings, site: Site) -> Iterator[Meter]:
    yield VirtualMeter(settings, world_of(site, "meter"))
