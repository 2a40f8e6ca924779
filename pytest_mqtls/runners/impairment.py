"""Applies a workload's loss, and checks that the link really did."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_mqtls.errors import MissingPart, RigFault, SpoiledTrials
from pytest_mqtls.roles import Counts
from pytest_mqtls.runners.base import Roles
from pytest_mqtls.stats.intervals import clopper_pearson
from pytest_mqtls.workloads.conditions import Conditions

# A long run makes thousands of checks, and a false rig fault must stay rare in all of them together.
_TAIL = 1e-7
_DOUBT = 0.01


class Impairment:
    def __init__(self, parts: Roles) -> None:
        self._parts = parts
        self._totals: dict[tuple[float, str], tuple[int, int]] = defaultdict(lambda: (0, 0))
        self._seen: set[tuple[float, int | None]] = set()

    def require(self, loss: float) -> None:
        if loss and not self._parts.has("link"):
            raise MissingPart(f"the rig has no link to apply {loss:.0%} loss: add a [link] table to its file")

    @contextmanager
    def applied(self, loss: float) -> Iterator[Counts]:
        self.require(loss)
        if not self._parts.has("link"):
            yield Counts()
            return
        with self._parts.link().impair(Conditions(loss)) as counts:
            yield counts

    def achieved(
        self, loss: float, counts: Counts, *, connected: bool, seed: int | None = None
    ) -> dict[str, float]:
        """The block's loss each way. `connected` says that packets must have gone both ways."""
        # Blocks with one seed meet the same draws on a repeatable rig, so only the first adds evidence.
        repeated = seed is not None and (loss, seed) in self._seen
        self._seen.add((loss, seed))
        found: dict[str, float] = {}
        if loss and (burst_packets := self._parts.link().burst_packets) > 1:
            found["burst_packets"] = burst_packets
        for way, packets, dropped in (
            ("up", counts.up_packets, counts.up_dropped),
            ("down", counts.down_packets, counts.down_dropped),
        ):
            if packets:
                found |= {f"block_packets_{way}": float(packets), f"block_loss_{way}": dropped / packets}
            if not loss:
                continue
            if connected and not packets:
                raise RigFault(f"loss not applied: the link saw no packets {_WAYS[way]}; check its interface")
            before = self._totals[loss, way]
            total = before if repeated else (before[0] + packets, before[1] + dropped)
            # The block shows a link that has just broken, and the total one that is a little off.
            for seen, lost in ((packets, dropped), total):
                if not self._fits(loss, seen, lost, _TAIL):
                    raise (RigFault if self._fits(loss, *before, _DOUBT) else SpoiledTrials)(
                        f"loss not applied: {loss:.1%} was asked for, but the link dropped "
                        f"{lost} of {seen} packets {_WAYS[way]} ({lost / seen:.1%})"
                    )
            self._totals[loss, way] = total
        return found

    def _fits(self, loss: float, packets: int, dropped: int, tail: float) -> bool:
        per_draw = 2 * self._parts.link().burst_packets - 1  # bursts widen the variance by about this
        draws = round(packets / per_draw)
        low, high = clopper_pearson(round(dropped / per_draw), draws, tail) if draws else (0, 1)
        return low <= loss <= high


_WAYS = {"up": "towards the broker", "down": "towards the device"}
