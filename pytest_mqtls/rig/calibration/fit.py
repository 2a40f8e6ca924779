"""The keys that have been fitted so far, as a rig file, and a way to measure on that rig."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_mqtls.claims.rig import Rig
from pytest_mqtls.rig.session import measuring
from pytest_mqtls.rig.subject import Options

TABLES = {
    **dict.fromkeys(("awake_ma", "idle_ma", "sleep_ma", "gain_limit"), "meter"),
    "delay_ms": "link",
}
"""The table of the rig file that holds a key, unless that is [device]."""


@dataclass
class Fit:
    keys: dict[str, float] = field(default_factory=dict)
    undetermined: dict[str, str] = field(default_factory=dict)
    """For each key that keeps its default, why the run could not determine it."""
    notes: list[str] = field(default_factory=list)

    def but(self, keys: Mapping[str, float]) -> "Fit":
        return replace(self, keys={**self.keys, **keys})

    def tables(self) -> dict[str, dict[str, float]]:
        """Four digits are more than any run determines."""
        found: dict[str, dict[str, float]] = {"device": {}, "link": {}, "meter": {}}
        for key, value in self.keys.items():
            found[TABLES.get(key, "device")][key] = float(f"{value:.4g}")
        return {name: keys for name, keys in found.items() if keys}

    def toml(self) -> str:
        # Under the usual name it has the usual certificates, which a user's image may have been built with.
        lines = ["format = 1", 'name = "virtual"']
        for name, keys in self.tables().items():
            lines += ["", f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        return "\n".join(lines) + "\n"

    @contextmanager
    def rig(self, project: Path | None = None) -> Iterator[Rig]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "rig.toml")
            file.write_text(self.toml(), encoding="utf-8")
            options = Options(project=project) if project else Options()
            with measuring(file, Path(folder, "run"), options) as (station, _):
                yield station.rig
