"""The virtual device. A `Scenario` runs on the engine that the rig file picks, a `Product` on the lx106."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, ValidationError, model_validator

from pytest_mqtls.errors import BadInput
from pytest_mqtls.profiles import Profile
from pytest_mqtls.resources import bundled
from pytest_mqtls.roles import Broker, Cycle, Device, Profiling, Site
from pytest_mqtls.trials import Scope
from pytest_mqtls.virtual.host import device as host
from pytest_mqtls.virtual.lx106.settings import BOOT_STEPS, JOIN_STEPS, ChipSettings
from pytest_mqtls.virtual.world import World, world_of
from pytest_mqtls.workloads.scenario import Scenario

if TYPE_CHECKING:
    from pytest_mqtls.virtual.emulated.port import EmulatedPort
    from pytest_mqtls.virtual.emulated.target import EmulatedTarget

CLOCK = World
NEEDS = {"broker": "process", "link": "virtual", "meter": "virtual"}


class Settings(host.Settings, ChipSettings):  # type: ignore[misc]
    """A key that both engines know has each engine's own default."""

    engine: Literal["host", "lx106"] = "host"
    image: Path | None = None
    """The ELF file of the bundled firmware's ESP8266 port."""
    build: str | None = Field(None, min_length=1)
    """In place of PlatformIO, a command that writes that file to `$MQTLS_IMAGE`."""

    @model_validator(mode="after")
    def _only_for_the_chip(self) -> Self:
        if self.engine == "host" and (self.image or self.build):
            raise ValueError('image and build are for engine = "lx106"')
        return self

    def given(self, model: type[host.Settings | ChipSettings]) -> dict[str, object]:
        return self.model_dump(include=set(model.model_fields), exclude_unset=True)


class VirtualDevice:
    """The emulator is imported only once it is needed, since most runs of the host engine never do."""

    modelled = True
    repeatable = True

    def __init__(self, settings: Settings, site: Site, broker: Broker) -> None:
        self._settings, self._site, self._broker = settings, site, broker
        self._host = host.VirtualDevice(
            host.Settings.model_validate(settings.given(host.Settings)), site, broker
        )
        self.log = self._host.log
        """The console of either engine."""
        own = {name: text for name, text in settings.changed().items() if name not in self._host.identity}
        engine = {"engine": settings.engine} if settings.engine != "host" else {}
        self.identity: Mapping[str, str] = {**self._host.identity, **engine, **own}
        self.scope = Scope("the host engine", "core") if settings.engine == "host" else Scope()

    @cached_property
    def target(self) -> "EmulatedTarget":
        from pytest_mqtls.virtual.emulated.target import EmulatedTarget

        return EmulatedTarget(self._chip_settings, self._site, self._broker)

    def load(self, firmware: Path | None) -> str:
        return self._engine.load(firmware)

    def run(self, scenario: Scenario, count: int, seed: int) -> list[Cycle]:
        return self._engine.run(scenario, count, seed)

    def run_profiled(self, scenario: Scenario, count: int, seed: int) -> tuple[list[Cycle], Profile]:
        if isinstance(self._engine, Profiling):
            return self._engine.run_profiled(scenario, count, seed)
        return self.run(scenario, count, seed), {}

    @cached_property
    def _engine(self) -> "host.VirtualDevice | EmulatedPort":
        settings = self._settings
        if settings.engine == "host":
            return self._host
        from pytest_mqtls.virtual.emulated.port import EmulatedPort

        own = self._site.base / settings.image if settings.image else bundled("firmware")
        return EmulatedPort(self._chip_settings, self._site, self._broker, own, settings.build)

    def _chip_settings(self) -> ChipSettings:
        """The meter's currents count too, unless the device's table has its own."""
        given = world_of(self._site, "device").chip_currents_ma | self._settings.given(ChipSettings)
        for whole, steps in (("join_s", JOIN_STEPS), ("boot_s", BOOT_STEPS)):
            if given.keys() & steps:  # the one figure is then meant for the host engine alone
                given.pop(whole, None)
        try:
            return ChipSettings.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadInput(f"for the emulated chip, {problem['loc'][0]}: {problem['msg']}") from None


@contextmanager
def connect(settings: Settings, site: Site, broker: Broker) -> Iterator[Device]:
    yield VirtualDevice(settings, site, broker)
