"""A heap that shrinks from cycle to cycle. No ratio shows that, since a block ends long before the heap."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from pytest_mqtls.claims.arms import Arm, Sample, arm_of
from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.stats.formula import Formula, terms
from pytest_mqtls.stats.metrics.gauges import GAUGES, PERIODS_HEAP
from pytest_mqtls.trials import Trial

_METRIC = "least_free_heap"
_STRETCHES, _STRETCH_CYCLES = 4, 30


def suspects(formula: Formula, sample: Sample) -> list[Arm]:
    """The arms whose heap is gated, and in most blocks ended smaller than it began."""
    arms = dict.fromkeys(arm_of(term) for term in terms(formula) if term.name == _METRIC)
    return [arm for arm in arms if _shrinks_in_most_blocks(sample[arm])]


def leak(loop: Loop, arm: Arm) -> str:
    """Describes the leak, if there is one. A buffer that fills looks like one at first, so this runs on."""
    cycles = _STRETCHES * _STRETCH_CYCLES
    free_bytes = _free_bytes(loop.sample({arm: cycles}, "leak", exact=True, unbroken=True)[arm])
    # The most of each stretch, since packets in flight borrow from the heap.
    most_bytes = [
        max(free_bytes[at : at + _STRETCH_CYCLES]) for at in range(0, len(free_bytes), _STRETCH_CYCLES)
    ]
    if len(most_bytes) < _STRETCHES or any(later >= earlier for earlier, later in pairwise(most_bytes)):
        return ""
    lost_bytes = (most_bytes[1] - most_bytes[-1]) / ((_STRETCHES - 2) * _STRETCH_CYCLES)
    return (
        f"the heap leaks: it shrinks by {lost_bytes:.4g} B in each cycle, and still does after {cycles}. "
        f"At that rate it runs out after {cycles + free_bytes[-1] / lost_bytes:,.0f} cycles"
    )


def _shrinks_in_most_blocks(trials: Sequence[Trial]) -> bool:
    blocks = [_free_bytes(list(block)) for _, block in groupby(trials, lambda trial: trial.block)]
    return sum(bool(block) and block[-1] < block[0] for block in blocks) > len(blocks) / 2


def _free_bytes(trials: Sequence[Trial]) -> list[float]:
    found = (trial.values.get(PERIODS_HEAP, trial.values.get(GAUGES[_METRIC].stored)) for trial in trials)
    return [one for one in found if one is not None]
