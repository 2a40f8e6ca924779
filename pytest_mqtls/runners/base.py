"""What a runner is, and what it may ask of a rig."""

from typing import Any, Protocol, runtime_checkable

from pytest_mqtls.roles import Broker, Device, Link, Meter, Section, Site
from pytest_mqtls.trials import Plan, Trial


class Runner(Protocol):
    """All that the measuring loop knows of a rig."""

    def plan(self, workload: Any) -> Plan: ...

    def build(self, workload: Any) -> str:
        """What `Trial.firmware` will say."""

    def run(self, workload: Any, count: int, seed: int) -> list[Trial]:
        """Exactly `count` trials. A workload seen for the first time is first proved to work, uncounted."""


@runtime_checkable
class Explaining(Protocol):
    """A runner that can keep more of a block than its trials, from which a report explains a gate."""

    def run_explained(self, workload: Any, count: int, seed: int, build_name: str) -> list[Trial]:
        """As `run`. It also keeps a cycle's trace and any profile, as those of the base or the candidate."""


class Roles(Protocol):
    """A rig's parts. Each is opened when it is first asked for."""

    def has(self, role: str) -> bool: ...

    def site(self) -> Site: ...

    def device(self) -> Device: ...

    def broker(self) -> Broker: ...

    def link(self) -> Link: ...

    def meter(self) -> Meter: ...

    def hosts(self) -> Any: ...

    def hosts_site(self) -> Site:
        """Linux hosts run in real time, also beside a virtual device."""

    def hosts_link(self) -> Section | None:
        """The settings of the rig's link, if it can impair the traffic between Linux hosts."""
