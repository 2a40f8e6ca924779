"""Figures and verdicts in words, the same in every kind of report."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from pytest_mqtls.store.summary import Summary
from pytest_mqtls.units import duration

Record: TypeAlias = Mapping[str, Any]
"""An estimate or a verdict, as `summary.json` holds it."""

EXPECTED = "refuted as expected"
OUTCOMES = ("regressed", "refuted", "inconclusive", "accepted", "improved", EXPECTED, "holds")
"""Worst first."""
MODELLED = "* modelled, not measured"


def number(figure: float | None, otherwise: str = "-") -> str:
    if figure is None or not math.isfinite(figure):
        return otherwise
    return f"{figure:,.0f}" if 1e4 <= abs(figure) < 1e12 else f"{figure:.4g}"


def value(record: Record) -> str:
    infinite = record["value"] is None and record["low"] is not None
    return f"{number(record['value'], 'inf' if infinite else 'none')} {record['unit']}".strip() + (
        "*" if record["modelled"] else ""
    )


def band(record: Record) -> str:
    if (record["low"] or 0) > 0 and (record["high"] or 0) > 1e12 * record["low"]:
        return "0 to inf"  # a few trials, on the log scale
    return f"{number(record['low'], '-inf')} to {number(record['high'], 'inf')}"


def outcome(verdict: Record) -> str:
    if verdict["outcome"] == "refuted" and verdict.get("expected"):
        return EXPECTED
    change = verdict.get("change")
    return str(change if change in ("improved", "accepted") else verdict["outcome"])


def counted(outcome: str, count: int) -> str:
    return f"{count:,} {'hold' if outcome == 'holds' and count > 1 else outcome}"


def effort(summary: Summary) -> str:
    return f"{summary['trials']:,} trials, {duration(summary['rig_seconds'])} of rig time"


def as_published(figure: float, spread: float, unit: str = "") -> str:
    """The paper's formulas leave out some sources of error, so their band may have no width."""
    if round(spread, 9) == 0:
        return f"{number(figure)} {unit}".strip() + " (no band)"
    return f"{number(figure)} +/- {spread:.2g} {unit}".strip()


def commands(summary: Summary) -> dict[str, str]:
    """What a reader of a red gate may want to run, by its purpose."""
    offered = {
        "To find the commit": summary.get("bisect"),
        "If this is intended, accept it and commit the file": summary.get("accept"),
    }
    return {purpose: command for purpose, command in offered.items() if command}
