"""The same seed gives the same figures, and they are those of real Linux TCP."""

import pytest

from pytest_mqtls.workloads.scenario import Scenario, Tls
from tests.support.virtual import Bench, site_and_broker
from tests.support.virtual_reference import CELLS, SETTINGS, compare

SCENARIOS = [
    Scenario("odp", qos=2, loss=0.2),
    Scenario("odp", tls="static-rsa", loss=0.2),
    Scenario("odp", tls=Tls("ecdhe-rsa", resume=True), qos=1, loss=0.2),
    Scenario("odp", tls=Tls("ecdhe-ecdsa", chain=True, client_certificate=True), loss=0.2),
    Scenario("ce", tls="ecdhe-ecdsa", loss=0.2),
    Scenario("co", tls="ecdhe-ecdsa", qos=2, payload_bytes=2000, loss=0.2),
]


def figures(bench, scenario, seed):
    result = bench.run(scenario, 30, seed)
    times = [(c.end_s - c.start_s, c.awake_s, c.connect_s, c.error, c.resumed) for c in result.cycles]
    return times, result.delivered, result.energy_j, result.counts


def test_a_seed_repeats_exactly_with_new_keys_and_in_another_order(bench, tmp_path):
    first = [figures(bench, scenario, 5) for scenario in SCENARIOS]
    with site_and_broker(tmp_path) as fresh:
        again = [figures(Bench(*fresh), scenario, 5) for scenario in reversed(SCENARIOS)]
    assert first == again[::-1]
    assert figures(bench, SCENARIOS[0], 6) != first[0]


@pytest.mark.parametrize(
    "cell",
    [
        Scenario("odp", qos=0, loss=0.15),
        Scenario("odp", qos=2, loss=0.15),
        Scenario("odp", tls="ecdhe-rsa", qos=1, loss=0.15),
    ],
    ids=str,
)
def test_it_agrees_with_real_linux_tcp(shared, cell):
    assert cell in CELLS
    assert [
        figure for figure in compare(Bench(*shared, **SETTINGS), cell, 500, 0) if not figure.matches
    ] == []
