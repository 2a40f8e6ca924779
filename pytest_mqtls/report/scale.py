"""Where figures lie along a row of the page, and in which unit they are shown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from pytest_mqtls.report.wording import Record

_WIDEST_LINEAR = 4


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    logarithmic: bool = False

    def percent(self, figure: float | None, otherwise: float = 0.0) -> float:
        """Clipped to the row. None is an open end, and lies at `otherwise`."""
        if figure is None or math.isnan(figure):
            return otherwise
        if self.logarithmic:
            figure = math.log(figure) if figure > 0 else -math.inf
        return round(min(100.0, max(0.0, 100 * (figure - self.low) / (self.high - self.low))), 2)


def around(figures: Iterable[float | None], *, ratios: bool = False) -> Scale:
    """With a margin at both ends, so that only an open band reaches one."""
    known = _finite(figures) or [0.0]
    low, high = min(known), max(known)
    logarithmic = ratios and low > 0 and high > _WIDEST_LINEAR * low
    if logarithmic:
        low, high = math.log(low), math.log(high)
    margin = 0.14 * (high - low) or 0.1 * abs(low) or 1.0
    return Scale(low - margin, high + margin, logarithmic)


def from_zero(figures: Iterable[float | None]) -> Scale:
    return Scale(0.0, 1.02 * max([0.0, *_finite(figures)]) or 1.0)


def prefix(size: float, unit: str) -> tuple[float, str]:
    """The factor and the unit in which a figure of this size is short."""
    if unit not in ("s", "J", "W") or not 0 < size < 0.5:
        return 1.0, unit
    return (1e3, f"m{unit}") if size >= 5e-4 else (1e6, f"µ{unit}")


def rounded(figure: float, digits: int) -> str:
    """To so many significant digits, but with every digit before the point."""
    return f"{figure:,.0f}" if abs(figure) >= 10 ** (digits - 1) else f"{figure:.{digits}g}"


def amount(figure: float, unit: str) -> str:
    factor, shown = prefix(abs(figure), unit)
    return f"{rounded(figure * factor, 3)} {shown}"


def amounts(first: float, second: float, unit: str) -> tuple[str, str, str]:
    """Both in one unit, with the same decimals, and enough of them to tell the two apart."""
    factor, shown = prefix(max(abs(first), abs(second)), unit)
    first, second = first * factor, second * factor
    if first == round(first) and second == round(second):
        return f"{first:,.0f}", f"{second:,.0f}", shown
    decimals = max(0, 2 - math.floor(math.log10(max(abs(first), abs(second)))))
    decimals += abs(second - first) < 10 ** (1 - decimals) and first != second
    return f"{first:,.{decimals}f}", f"{second:,.{decimals}f}", shown


def prefixed(figure: Record, beside: Iterable[Record] = ()) -> Record:
    """In the unit that suits it together with the figures `beside` it."""
    return _in_unit_for(_usual_size(list(beside) or [figure]), figure)


def in_column_units(rows: Sequence[Sequence[str | Record]]) -> list[list[str | Record]]:
    """All figures of a column get one unit."""
    sizes = [_usual_size(column) for column in zip(*rows, strict=True)]
    return [
        [
            cell if isinstance(cell, str) else _in_unit_for(size, cell)
            for size, cell in zip(sizes, row, strict=True)
        ]
        for row in rows
    ]


def _usual_size(figures: Iterable[str | Record]) -> float:
    return float(
        median([abs(one["value"]) for one in figures if not isinstance(one, str) and one["value"]] or [0])
    )


def _in_unit_for(size: float, figure: Record) -> Record:
    factor, unit = prefix(size, figure["unit"])
    scaled = {key: figure[key] * factor for key in ("value", "low", "high") if figure[key] is not None}
    return {**figure, **scaled, "unit": unit}


def _finite(figures: Iterable[float | None]) -> list[float]:
    return [figure for figure in figures if figure is not None and math.isfinite(figure)]
