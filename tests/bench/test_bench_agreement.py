import pytest

from pytest_mqtls import Scenario
from tests.support.bench.agreement import GOAL_AWAKE, GOAL_DELIVERED, figure, host_delay_s, pairs

pytestmark = pytest.mark.heavy

PLAIN = [Scenario("odp", qos=2, loss=0.15)]
TLS = [Scenario("odp", tls="ecdhe-rsa", qos=qos, loss=0.15) for qos in range(3)]

# Both sides lose the same packets, so chance lies only in the host's timing, which parts one pair in a
# thousand on an idle host and several in a hundred on a busy one. The standard error grows with that.
# With the goal and two such errors allowed, chance must reach 3.3 errors or more: one figure in 1,000.
ERRORS = 2


def test_the_virtual_rig_agrees_with_linux_tcp_at_15_percent_loss(tmp_path):
    found = pairs(tmp_path, [*PLAIN * 2, *TLS], boards=30, cycles=4)
    for cells in (PLAIN, TLS):
        paired = [pair for cell in cells for pair in found[cell]]
        delivered, awake = figure(paired, "delivered"), figure(paired, "awake_s")
        load = f"the host itself added {host_delay_s(paired):.3f} s to the median wake"
        assert 0.5 < delivered.real < 0.95, "the loss must have cost some messages, and not most"
        assert abs(delivered.difference) <= GOAL_DELIVERED + ERRORS * delivered.error, (delivered, load)
        assert abs(awake.difference) <= GOAL_AWAKE * awake.real + ERRORS * awake.error, (awake, load)
