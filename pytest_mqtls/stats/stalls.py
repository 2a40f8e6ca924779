"""How long a stall from retransmissions a sample could plausibly have missed."""

import math
from collections.abc import Sequence

from pytest_mqtls.trials import Trial

_FIRST_TIMER_S = 3.0
"""lwIP's first retransmission time-out, the longest on either side. It doubles with each further loss."""
_PACKETS_PER_CYCLE = 20
"""That a cycle may have to wait for: those of a TLS handshake and a publish at QoS 2."""
_PLAUSIBLE = 0.01


def longest_missed_stall_s(trials: Sequence[Trial]) -> float:
    """That of the shortest run of losses which the whole sample has under a 1% chance to hold."""
    loss, burst_packets = trials[0].workload["loss"], trials[0].values.get("burst_packets", 1.0)
    # A second try fails if the packet or its answer is lost, or if the burst goes on.
    again = 1 - (1 - loss) ** 2 / burst_packets
    if again >= 1:
        return math.inf
    expected_losses = len(trials) * _PACKETS_PER_CYCLE * loss
    in_a_row = 1 + max(0, math.ceil(math.log(_PLAUSIBLE / expected_losses) / math.log(again)))
    return _FIRST_TIMER_S * (2.0 ** min(in_a_row, 60) - 1)
