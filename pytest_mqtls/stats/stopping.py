"""Early stopping: Wang-Tsiatis boundaries, which keep the error rate over repeated looks at the data."""

import math
from functools import cache

import numpy as np
from scipy import special

_SHAPE = 0.25
_GRID = 301


def tail_at(look: int, looks: int, alpha: float) -> float:
    """The one-sided error to allow at this look, counted from 1, for `alpha` over all of them."""
    if looks == 1:
        return alpha
    return float(special.ndtr(-boundary_constant(looks, alpha) * (looks / look) ** _SHAPE))


@cache
def boundary_constant(looks: int, alpha: float) -> float:
    low, high = 0.0, 10.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if _crossing(middle, looks) > alpha else (low, middle)
    return high


def _crossing(constant: float, looks: int) -> float:
    """The chance that a random walk ever passes the boundary, by integrating what survives each step."""
    positions, masses = np.zeros(1), np.ones(1)
    crossed = 0.0
    for look in range(1, looks + 1):
        edge = constant * (looks / look) ** _SHAPE * math.sqrt(look)
        crossed += float(masses @ special.ndtr(positions - edge))
        grid, step = np.linspace(-5 * math.sqrt(look), edge, _GRID, retstep=True)
        density = np.exp(-0.5 * (grid[:, None] - positions) ** 2) @ masses / math.sqrt(2 * math.pi)
        positions, masses = grid, density * step
        masses[[0, -1]] /= 2
    return crossed
