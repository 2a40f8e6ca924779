"""The link's loss, bursts and jitter, held against their settings."""

import math
from itertools import groupby
from statistics import fmean, pstdev

import pytest

from pytest_mqtls.virtual import link
from pytest_mqtls.virtual.world import World
from pytest_mqtls.workloads.conditions import Conditions
from tests.support.virtual_network import ACK, network

PROBES = 6000
GAP_S = 1


def probed(broker, settings, conditions, seed=1):
    """Each probe belongs to no connection, so it is answered with a reset that names it."""
    world = World()
    with link.VirtualLink(settings, world).impair(conditions), network(world, broker, seed) as net:
        probe = net.connection()
        for _ in range(PROBES):
            probe.transmit(ACK)
            net.wait(GAP_S)
        return net


@pytest.mark.parametrize(("loss", "burst"), [(0.15, 1), (0.15, 4), (0.05, 2), (0.4, 10)])
def test_loss_and_bursts_are_as_set_in_each_direction(broker, loss, burst):
    net = probed(broker, link.Settings(burst_packets=burst), Conditions(loss))
    run = burst if burst > 1 else 1 / (1 - loss)
    for packets, dropped, bursts in zip(
        net.history.packets, net.history.dropped, net.history.bursts, strict=True
    ):
        assert dropped / packets == pytest.approx(loss, abs=4 * math.sqrt(loss * (2 * burst - 1) / packets))
        assert dropped / bursts == pytest.approx(run, abs=4 * math.sqrt(run * (run - 1) / bursts))
    answered = {int(segment.time_s) for segment in net.heard}
    assert PROBES - len(answered) == sum(net.history.dropped)
    gaps = [len(list(same)) for heard, same in groupby(range(PROBES), answered.__contains__) if not heard]
    assert run * 0.9 < fmean(gaps) < run * 2  # the bursts of the two directions can touch


@pytest.mark.parametrize(
    ("settings", "conditions"),
    [
        (link.Settings(delay_ms=50, jitter_ms=20), Conditions()),
        (link.Settings(jitter_ms=1), Conditions(delay_ms=50, jitter_ms=20)),
    ],
    ids=["rig file", "conditions"],
)
def test_jitter_is_as_set(broker, settings, conditions):
    trips_ms = [segment.time_s % GAP_S * 1000 for segment in probed(broker, settings, conditions).heard]
    assert len(trips_ms) == PROBES
    assert 60 <= min(trips_ms) < 63 and 137 < max(trips_ms) <= 140  # noqa: PT018
    assert fmean(trips_ms) == pytest.approx(100, abs=1)
    assert pstdev(trips_ms) == pytest.approx(20 * math.sqrt(2 / 3), rel=0.03)


def test_jitter_beyond_the_delay_never_delivers_before_sending(broker):
    net = probed(broker, link.Settings(delay_ms=1, jitter_ms=100), Conditions())
    assert [int(segment.time_s) for segment in net.heard] == list(range(PROBES))


def test_only_what_is_set_joins_the_identity():
    assert link.VirtualLink(link.Settings(jitter_ms=0, burst_packets=1), World()).identity == {
        "kind": "virtual",
        "delay_ms": "3",
    }
    bursty = link.VirtualLink(link.Settings(jitter_ms=2, burst_packets=4), World())
    assert bursty.identity == {"kind": "virtual", "delay_ms": "3", "jitter_ms": "2", "burst_packets": "4"}
