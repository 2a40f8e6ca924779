"""A rig as its file describes it: a driver and its settings for each role."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_mqtls.resources import state_dir
from pytest_mqtls.rig.registry import Driver
from pytest_mqtls.roles import Clock, Section
from pytest_mqtls.stats.battery import Use


def slug(name: str) -> str:
    """A folder name for a rig: its own if that is safe, else one that no other name has."""
    safe = re.sub(r"[^\w-]+", "-", name, flags=re.ASCII).strip("-")[:40]
    return safe if safe == name else f"{safe or 'rig'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Choice:
    driver: Driver
    settings: Section

    @property
    def kind(self) -> str:
        return self.driver.kind

    @property
    def virtual(self) -> bool:
        """It runs in virtual time."""
        return self.driver.clock_type().virtual


@dataclass(frozen=True)
class RigSpec:
    """A role that the rig lacks is not in `choices`."""

    name: str
    choices: Mapping[str, Choice]
    base: Path
    lock_wait_s: float
    file: Path | None = None
    """None for the virtual rig that stands in when no file counts."""
    battery: tuple[float, Use] | None = None
    """Its capacity in mAh, and how it is used. A red gate says how many of its days a regression costs."""

    def new_clock(self) -> Clock:
        """The device sets the pace."""
        return self.choices["device"].driver.clock_type()

    @property
    def virtual(self) -> bool:
        return self.choices["device"].virtual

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
