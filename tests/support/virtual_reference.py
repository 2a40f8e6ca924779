"""What an lwIP device did in real time against real Linux TCP, over a veth pair: 720 `odp` cycles a cell."""

import math
from statistics import fmean, pstdev
from typing import NamedTuple

from pytest_mqtls.virtual.host import costs
from pytest_mqtls.workloads.scenario import Scenario

_REFERENCE_CYCLES = 720
_HANDSHAKE = sum(
    costs.instructions()[name] for name in ("handshake", "key_exchange", "rsa2048_public", "p256_ecdh")
)

SETTINGS = {"boot_s": 0, "join_s": 2.5, "join_spread": 0, "cycles_per_instruction": 80e6 / _HANDSHAKE}
"""That device's. It computed for one second in each handshake."""

# By loss and suite: delivered, awake seconds and bytes per joule, each at QoS 0, 1 and 2.
_TABLE = {
    (0.0, None): ((1, 1, 1), (2.52, 2.53, 2.54), (68.7, 68.5, 68.0)),
    (0.0, "ecdhe-rsa"): ((1, 1, 1), (3.55, 3.56, 3.57), (48.8, 48.6, 48.5)),
    (0.05, None): ((0.957, 0.993, 0.993), (2.88, 3.05, 3.28), (57.6, 56.4, 52.4)),
    (0.05, "ecdhe-rsa"): ((0.939, 0.983, 0.979), (4.29, 4.42, 4.56), (37.9, 38.5, 37.2)),
    (0.15, None): ((0.824, 0.936, 0.899), (3.93, 4.24, 4.78), (36.2, 38.2, 32.5)),
    (0.15, "ecdhe-rsa"): ((0.703, 0.826, 0.785), (5.92, 6.21, 6.59), (20.5, 23.0, 20.6)),
}
CELLS = {
    Scenario("odp", tls=tls, qos=qos, loss=loss): tuple(column[qos] for column in columns)
    for (loss, tls), columns in _TABLE.items()
    for qos in range(3)
}


class Figure(NamedTuple):
    virtual: float
    reference: float
    allowed: float

    @property
    def matches(self):
        return abs(self.virtual - self.reference) <= self.allowed


def compare(bench, cell, cycles, seed):
    """Delivered, awake time and efficiency. Allowed: the 95% sampling error of both sides, and a margin."""
    delivered, awake_s, energy_j = [], [], []
    for block, done in enumerate(range(0, cycles, _REFERENCE_CYCLES)):
        result = bench.run(cell, min(_REFERENCE_CYCLES, cycles - done), seed << 16 | block)
        delivered += map(float, result.delivered)
        awake_s += [cycle.awake_s for cycle in result.cycles]
        energy_j += result.energy_j

    def sampling(values):
        return 1.96 * pstdev(values) * math.sqrt(1 / cycles + 1 / _REFERENCE_CYCLES)

    share, seconds, efficiency = CELLS[cell]
    ours = cell.payload_bytes * sum(delivered) / sum(energy_j)
    residuals = [
        (cell.payload_bytes * d - ours * e) / fmean(energy_j)
        for d, e in zip(delivered, energy_j, strict=True)
    ]
    return (
        Figure(fmean(delivered), share, sampling(delivered) + 0.02),
        Figure(fmean(awake_s), seconds, sampling(awake_s) + 0.03 * seconds),
        Figure(ours, efficiency, sampling(residuals) + (0.02 / share + 0.03) * efficiency),
    )
