"""Figures and verdicts in words, the same in every kind of report."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

from pytest_mqtls.store.summary import Summary
from pytest_mqtls.units import duration

Record: TypeAlias = Mapping[str, Any]
"""An estimate or a verdict, as `summary.json` holds it."""

OUTCOMES = ("regressed", "refuted", "inconclusive", "accepted", "improved", "refuted (xfail)", "holds")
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
        return "refuted (xfail)"
    change = verdict.get("change")
    return str(change if change in ("improved", "accepted") else verdict["outcome"])


def statement(verdict: Record) -> str:
    paper = f" (paper: {verdict['published']})" if verdict.get("published") else ""
    return f"{verdict['statement']}{paper}{'' if verdict.get('asserted', True) else ' (not asserted)'}"


def totals(summary: Summary) -> str:
    counts = Counter(outcome(verdict) for verdict in summary["verdicts"])
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
    return (
        f"verdicts: {verdicts}; {summary['trials']:,} trials, {duration(summary['rig_seconds'])} of rig time"
    )
