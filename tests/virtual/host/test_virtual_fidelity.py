"""The same seed gives the same figures."""

import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pytest_mqtls.workloads.scenario import Scenario, Tls
from tests.support.virtual import Bench, site_and_broker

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


def test_a_seed_repeats_exactly_with_a_broker_that_is_kept_from_running(bench):
    quiet = [figures(bench, scenario, 5) for scenario in SCENARIOS[2::3]]
    with ThreadPoolExecutor(1) as pool, socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(bench.broker.endpoint(None).unix_socket))
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        broker = psutil.Process(struct.unpack("3i", credentials)[0])
        running = pool.submit(lambda: [figures(bench, scenario, 5) for scenario in SCENARIOS[2::3]])
        while not running.done():
            broker.suspend()
            try:
                time.sleep(0.005)
            finally:
                broker.resume()
            time.sleep(0.001)
    assert running.result() == quiet


@pytest.mark.parametrize("tls", [Tls("ecdhe-rsa"), Tls("ecdhe-rsa", rsa_bits=3072, chain=True)], ids=str)
def test_without_loss_the_broker_sends_nothing_twice_while_the_device_computes(shared, tls):
    slow, instant = (
        Bench(*shared, cycles_per_instruction=cycles).run(Scenario("odp", tls=tls), 8) for cycles in (1.5, 0)
    )
    assert slow.counts.down_packets == instant.counts.down_packets
