"""What the history says about one metric on one rig."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_mqtls.store.history import Entry, Night


@dataclass(frozen=True)
class Reference:
    night: Night
    """Whose build is the accepted one."""
    values: list[tuple[float, float]]
    """Of the accepted nights since then, with this board, meter and broker."""
    borrowed: bool
    """The metric is new, so that build was accepted for others."""


class Past:
    def __init__(self, nights: Sequence[Night]) -> None:
        """Oldest first."""
        self._series: dict[str, list[Entry]] = defaultdict(list)
        self._accepted: dict[str, Night] = {}
        self._newest: Night | None = None
        self.last_run: dict[str, str] = {}
        """When each test was last measured."""
        self.last_held: dict[str, Night] = {}
        """The last night that was green, by metric and by test."""
        for night in nights:
            for key, entry in night["metrics"].items():
                if entry["status"] == "reference":
                    self._newest = self._accepted[key] = night
                    self._series[key].clear()
                elif self._newest and key not in self._accepted:
                    self._accepted[key] = self._newest
                self._series[key].append(entry)
                self.last_run[entry.get("test", "")] = night["time"]
                if entry["status"] in ("reference", "holds"):
                    self.last_held[key] = self.last_held[entry.get("test", "")] = night

    @property
    def metrics(self) -> int:
        return len(self._series)

    def reference(self, key: str, segment: str) -> Reference | None:
        """None on the rig's very first night. A new metric is held to the build that was last accepted."""
        night = self._accepted.get(key, self._newest)
        values = [
            (entry["value"], entry["u"])
            for entry in self._series.get(key, ())
            if entry["segment"] == segment and entry["status"] in ("reference", "holds")
        ]
        return None if night is None else Reference(night, values, key not in self._accepted)
