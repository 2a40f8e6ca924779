import pytest

from pytest_mqtls import Scenario
from tests.support.bench.agreement import compare

pytestmark = pytest.mark.heavy

CELLS = [Scenario("odp", qos=0, loss=0.15), Scenario("odp", tls="ecdhe-rsa", qos=1, loss=0.15)]


def disagreements(folder):
    found = compare(folder, CELLS, boards=90, cycles=4, virtual_cycles=720, z=2.58)
    for delivered, _ in found.values():
        assert 0.5 < delivered.real < 0.95, "the loss must have cost some messages, and not most"
    return {(cell, one.name): one for cell, figures in found.items() for one in figures if not one.agrees}


def test_the_virtual_rig_agrees_with_linux_tcp_at_15_percent_loss(tmp_path):
    # The kernel's drops have no seed, so one of four figures at 99% misses by chance in a few runs of 100.
    # As with a claim, a refutation counts when it repeats on fresh trials.
    first = disagreements(tmp_path / "first")
    again = disagreements(tmp_path / "again") if first else {}
    assert [(key, first[key], again[key]) for key in first.keys() & again.keys()] == []
