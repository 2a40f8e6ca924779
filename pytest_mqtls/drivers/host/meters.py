"""The energy that a host uses."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import Field

from pytest_mqtls.rig.roles import Section
from pytest_mqtls.trials import Accuracy


class HostMeter(Protocol):
    @property
    def accuracy(self) -> Accuracy: ...

    def energy_j(self, start_s: float, end_s: float, cpu_s: float) -> float:
        """Of a span on the site's clock, in which the programs under test used this much CPU time."""


class CpuSettings(Section):
    kind: Literal["cpu"] = "cpu"
    core_w: float = Field(default=1.0, gt=0)
    """What one busy core draws. It cancels in a ratio."""


@dataclass(frozen=True)
class CpuMeter:
    core_w: float

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy(f"CPU time x {self.core_w:g} W", modelled=True)

    def energy_j(self, start_s: float, end_s: float, cpu_s: float) -> float:
        return cpu_s * self.core_w
