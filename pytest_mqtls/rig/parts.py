"""The one module that picks drivers. Each part of a rig is opened when it is first needed."""

import hashlib
import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from pytest_mqtls.errors import MissingPart, RigFault
from pytest_mqtls.resources import state_dir
from pytest_mqtls.rig.lock import exclusive
from pytest_mqtls.roles import Broker, Build, Device, Link, Meter, Runner, Section, Site
from pytest_mqtls.virtual.world import World

DRIVERS = {
    "device": {"virtual": "virtual.host.device", "esp8266": "drivers.device.esp8266"},
    "broker": {
        "process": "drivers.broker.process",
        "container": "drivers.broker.container",
        "existing": "drivers.broker.existing",
    },
    "link": {"virtual": "virtual.link", "netem": "drivers.link.netem", "nftables": "drivers.link.nftables"},
    "meter": {
        "virtual": "virtual.meter",
        "wt310": "drivers.meter.wt310",
        "scpi": "drivers.meter.scpi",
        "ina219": "drivers.meter.ina219",
    },
    "hosts": {"hosts": "drivers.host.hosts"},
}


def driver(role: str, kind: str) -> ModuleType:
    return _module(DRIVERS[role][kind])


def _module(name: str) -> ModuleType:
    return import_module(f"pytest_mqtls.{name}")


def slug(name: str) -> str:
    """A folder name for a rig: its own if that is safe, else one that no other name has."""
    safe = re.sub(r"[^\w-]+", "-", name, flags=re.ASCII).strip("-")[:40]
    return safe if safe == name else f"{safe or 'rig'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Choice:
    kind: str
    settings: Section


@dataclass(frozen=True)
class RigSpec:
    """A rig file, checked. A role that the rig lacks is not in `choices`."""

    name: str
    choices: Mapping[str, Choice]
    base: Path
    lock_wait_s: float

    @property
    def virtual(self) -> bool:
        return self.choices["device"].kind == "virtual"

    @property
    def physical(self) -> bool:
        """Two runs at once would disturb each other."""
        hosts = self.choices.get("hosts")
        return not self.virtual or (hosts is not None and hosts.settings != type(hosts.settings)())

    @property
    def state(self) -> Path:
        return state_dir() / "rigs" / slug(self.name)

    def setting(self, role: str, key: str) -> Any:
        return getattr(self.choices[role].settings, key, None) if role in self.choices else None


class Parts:
    def __init__(self, spec: RigSpec, logs: Path, announce: Callable[[str], None]) -> None:
        self.spec = spec
        self.cleared: list[str] = []
        self._announce = announce
        self._site = Site(spec.name, World() if spec.virtual else time.monotonic, spec.state, logs, spec.base)
        self._stack = ExitStack()
        self._open: dict[object, Any] = {}
        self._faults: dict[object, RigFault] = {}

    def close(self) -> None:
        self._stack.close()

    def site(self) -> Site:
        """Takes the rig, and clears what a killed run left on it."""
        return cast(Site, self._once("site", self._take))

    def device(self) -> Device:
        return cast(Device, self._role("device", self.broker))

    def broker(self) -> Broker:
        return cast(Broker, self._role("broker"))

    def link(self) -> Link:
        return cast(Link, self._role("link", self.broker))

    def meter(self) -> Meter:
        return cast(Meter, self._role("meter"))

    def hosts(self) -> Any:
        """This machine on both sides, unless the rig file names others."""
        module = driver("hosts", "hosts")
        settings = self.spec.choices["hosts"].settings if self.has("hosts") else module.Settings()
        return self._once(
            "hosts", lambda: self._stack.enter_context(module.connect(settings, self._wall_clock_site()))
        )

    def has(self, role: str) -> bool:
        return role in self.spec.choices

    def runner(self, kind: str, build: Build) -> Runner:
        of_device = kind in ("scenario", "product")
        return cast(
            Runner, self._once((kind, build if of_device else None), lambda: self._runner(kind, build))
        )

    def identity(self) -> dict[str, dict[str, str]]:
        """Of the parts that have been opened."""
        found: dict[str, dict[str, str]] = {
            role: dict(self._open[role].identity)
            for role in ("device", "broker", "link", "hosts")
            if role in self._open
        }
        if "meter" in self._open:
            found["meter"] = {"identity": self.meter().accuracy.identity}
        return found

    def _runner(self, kind: str, build: Build) -> Runner:
        if kind in ("scenario", "product"):
            runners = _module({"scenario": "runners.scenario", "product": "runners.product.runner"}[kind])
            return cast(Runner, getattr(runners, f"{kind.title()}Runner")(self, build))
        hosts, site = self.hosts(), self._wall_clock_site()
        if kind == "http":
            return cast(
                Runner, self._stack.enter_context(_module("runners.http.runner").connect(hosts, site))
            )
        link = self.spec.choices.get("link")
        netem = link.settings if link and link.kind == "netem" else None
        return cast(
            Runner, self._stack.enter_context(_module("runners.mqtt.runner").connect(hosts, site, netem))
        )

    def _wall_clock_site(self) -> Site:
        site = self.site()
        return Site(site.name, time.monotonic, site.state, site.logs, site.base)

    def _role(self, role: str, *needs: Callable[[], object]) -> object:
        if not self.has(role):
            raise MissingPart(f"the rig {self.spec.name!r} has no {role}: add a [{role}] table to its file")
        choice = self.spec.choices[role]

        def connect() -> object:
            arguments = (choice.settings, self.site(), *(need() for need in needs))
            return self._stack.enter_context(driver(role, choice.kind).connect(*arguments))

        return self._once(role, connect)

    def _once(self, key: object, make: Callable[[], object]) -> Any:
        """A part that failed to open fails again at once, so later tests stop fast."""
        if key in self._faults:
            raise self._faults[key]
        if key not in self._open:
            try:
                self._open[key] = make()
            except RigFault as fault:
                self._faults[key] = fault
                raise
        return self._open[key]

    def _take(self) -> Site:
        site, spec = self._site, self.spec
        try:
            site.state.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RigFault(
                f"cannot make {site.state}: {error.strerror}; set MQTLS_HOME to a folder of yours"
            ) from None
        site.logs.mkdir(parents=True, exist_ok=True)
        if spec.physical:
            for resource in filter(None, (site.state, spec.setting("device", "port"))):
                self._stack.enter_context(
                    exclusive(str(resource), spec.name, spec.lock_wait_s, self._announce)
                )
            for role, choice in spec.choices.items():
                clear = getattr(driver(role, choice.kind), "clear", None)
                self.cleared += clear(choice.settings, site) if clear else []
            for line in self.cleared:
                self._announce(f"left by an earlier run: {line}")
        return site
