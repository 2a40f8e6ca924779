"""Values over time: from a history, from pytest-benchmark's saved runs, or from a column of a table."""

import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.store.files import read_bytes
from pytest_mqtls.store.history import is_history, read_nights, refuse_part_of_a_history


@dataclass(frozen=True)
class Point:
    index: int
    """Which run or row, from 0."""
    value: float
    time: str = ""
    commit: str | None = None
    segment: str = ""
    """Changes with the rig's parts."""
    u: float = 0.0
    """Of its own sampling, where that is known."""


@dataclass
class Series:
    name: str
    unit: str
    modelled: bool = False
    points: list[Point] = field(default_factory=list)
    missing: int = 0


def read_series(path: Path, column: str | None = None) -> list[Series]:
    """`column` picks a table's column, pytest-benchmark's statistic, or the metrics whose name holds it."""
    refuse_part_of_a_history(path)
    if is_history(path):
        found = [one for one in history_series(path) if (column or "") in one.name]
    elif path.is_dir() or path.suffix.lower() == ".json":
        found = _benchmark_series(sorted(path.rglob("*.json")) if path.is_dir() else [path], column or "min")
    else:
        from pytest_mqtls.tables.table import read_column  # its library takes a while to load

        read = read_column(path, column)
        points = [Point(int(row), float(value)) for row, value in zip(read.rows, read.values, strict=True)]
        found = [Series(read.name, read.unit, points=points, missing=read.missing)]
    if not found:
        matching = f" that match {column!r}" if column else ""
        raise BadInput(f"{path} holds no nights and no saved benchmarks{matching}")
    return found


def history_series(folder: Path, rig: str | None = None) -> list[Series]:
    nights = read_nights(folder, rig)
    several_rigs = len({night["rig"] for night in nights}) > 1
    found: dict[tuple[str, str], Series] = {}
    for night in nights:
        for key, entry in night["metrics"].items():
            if (night["rig"], key) not in found:
                name = f"{entry['name']} on {night['rig']}" if several_rigs else entry["name"]
                found[night["rig"], key] = Series(name, entry["unit"], entry["modelled"])
            points = found[night["rig"], key].points
            value, u = entry["value"], abs(entry["value"]) * entry["u"]
            points.append(Point(len(points), value, night["time"], night["commit"], entry["segment"], u))
    return list(found.values())


def _benchmark_series(files: list[Path], statistic: str) -> list[Series]:
    found: dict[tuple[Path, str], Series] = {}
    machines = {file.parent for file in files}
    for file in files:
        text = read_bytes(file)
        try:
            saved = json.loads(text)
            commit = (saved.get("commit_info") or {}).get("id")
            rows = [
                (row["fullname"], dict(row["stats"]), row.get("extra_info") or {})
                for row in saved["benchmarks"]
            ]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BadInput(f"{file} is cut short, or was not saved by pytest-benchmark ({error})") from None
        for name, stats, extra in rows:
            value = stats.get(statistic.lower())
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise BadInput(f"{file} has no number {statistic!r}; try min, median or mean")
            title = f"{name} on {file.parent.name}" if len(machines) > 1 else name
            unit = {"ops": "1/s", "rounds": "", "iterations": ""}.get(statistic.lower(), "s")
            series = found.setdefault((file.parent, name), Series(title, unit, bool(extra.get("modelled"))))
            series.points.append(Point(len(series.points), value, str(saved.get("datetime", "")), commit))
    for series in found.values():  # a file may be named after its commit
        in_order = sorted(series.points, key=lambda point: point.time)
        series.points = [replace(point, index=index) for index, point in enumerate(in_order)]
    return list(found.values())
