"""What every workload shares."""

import json
import math
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

from pytest_mqtls.errors import BadInput


@dataclass(frozen=True)
class Workload:
    kind: ClassVar[str]
    label: str = field(default="", kw_only=True)
    """Tells two equal workloads apart: each gets its own trials."""

    def record(self) -> dict[str, Any]:
        """The workload as a trial stores it."""
        return {"kind": self.kind, **asdict(self)}

    def key(self) -> str:
        """Names the workload in seeds and in the history.

        Fields at their default are left out, so adding a field in a later release changes no key.
        """
        record = self.record()
        chosen = {
            f.name: record[f.name]
            for f in fields(self)
            if f.name in record and getattr(self, f.name) != f.default
        }
        return json.dumps({"kind": self.kind, **chosen}, sort_keys=True, separators=(",", ":"))

    @property
    def lossy(self) -> bool:
        """Chance decides which of its packets arrive, so it needs more trials."""
        return bool(0 < self.record().get("loss", 0) < 1)

    def check_metric(self, name: str) -> None:
        """Raises if this workload cannot have a metric that others of its kind have."""

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def one_of(name: str, value: object, allowed: Collection[object]) -> None:
    if not any(value == choice and type(value) is type(choice) for choice in allowed):
        raise BadInput(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def number(name: str, value: object, low: float, high: float, hint: str = "") -> float:
    """The value as a float, so that 10 and 10.0 name the same workload."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        span = f"at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
        raise BadInput(f"{name} must be a number {span}, not {value!r}{hint}")
    return float(value)


def whole(name: str, value: object, low: int, high: int, hint: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise BadInput(f"{name} must be a whole number from {low} to {high}, not {value!r}{hint}")


def fraction(name: str, value: object) -> float:
    return number(name, value, 0, 1, " (15% is 0.15)")


def is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def relative_path(name: str, path: object) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not is_text(text):
        raise BadInput(f"{name} must be the path of a file, not {path!r}")
    if Path(str(text)).is_absolute():
        raise BadInput(
            f"{name} must be relative to the project's folder, so that a gate finds each checkout's own: "
            f"not {text}"
        )
    return Path(str(text)).as_posix()
