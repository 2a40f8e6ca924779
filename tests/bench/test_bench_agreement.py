import pytest

from pytest_mqtls import Scenario
from tests.support.bench.agreement import compare

pytestmark = pytest.mark.heavy


def test_the_virtual_rig_agrees_with_linux_tcp_at_15_percent_loss(tmp_path):
    cells = [Scenario("odp", qos=0, loss=0.15), Scenario("odp", tls="ecdhe-rsa", qos=1, loss=0.15)]
    # The kernel's drops have no seed. At 99% each, the four figures together hold at 96% or better.
    found = compare(tmp_path, cells, boards=90, cycles=4, virtual_cycles=720, z=2.58)
    for cell, (delivered, awake) in found.items():
        assert delivered.agrees, f"{cell}: {delivered}"
        assert awake.agrees, f"{cell}: {awake}"
        assert 0.5 < delivered.real < 0.95, "the loss must have cost some messages, and not most"
