"""Run by test_netem.py, under a kernel that has netem. Each start of the helper takes seconds there."""

import pytest

from pytest_mqtls.drivers.link import netem
from pytest_mqtls.errors import RigFault
from pytest_mqtls.workloads.conditions import Conditions
from tests.drivers.link import wire as checks
from tests.drivers.link.wire import DEV, OTHER_PORT, PORT


@pytest.fixture(scope="module")
def wire():
    with checks.wired() as wire:
        yield wire


def quickest_s(wire, way, port, count, under_s):
    """Until the last packet arrives. A busy host can only add time, so a slow try is repeated."""
    for _ in range(6):
        took_s = wire.send(way, port, count, size=1216, wait_for_all=True)[count - 1]
        if took_s < under_s:
            return took_s
    raise AssertionError(f"{took_s} s is not under {under_s} s")


class TestOneLink:
    @pytest.fixture(scope="class")
    @staticmethod
    def link(wire):
        before = wire.state()
        with netem.on_ports(netem.Settings(interface=DEV), None, [PORT, 8883]) as link:
            yield link
        assert wire.state() == before

    def test_the_link_sends_nothing_of_its_own(self, wire, link):
        assert wire.server.run("ip", "-6", "address", "show", "type", "ifb").strip() == ""

    def test_delay_applies_each_way(self, wire, link):
        with link.impair(Conditions(delay_ms=400)):
            for way in ("up", "down"):
                took_s = quickest_s(wire, way, PORT, 1, under_s=0.5)
                print(f"400 ms asked: {took_s * 1e3:.0f} ms {way}")
                assert took_s >= 0.4
                quickest_s(wire, way, OTHER_PORT, 1, under_s=0.2)

    def test_jitter_spreads_the_delay(self, wire, link):
        with link.impair(Conditions(delay_ms=200, jitter_ms=150)):
            arrived = wire.send("down", PORT, 40, wait_for_all=True)
        assert len(arrived) == 40
        assert list(arrived) != sorted(arrived)

    def test_rate_applies_each_way_and_then_ends(self, wire, link):
        bits = 50 * (14 + 20 + 1216) * 8
        with link.impair(Conditions(rate_mbit_s=0.5)):
            for way in ("up", "down"):
                rate = bits / quickest_s(wire, way, PORT, 50, under_s=bits / 0.42e6)
                print(f"0.5 Mbit/s asked: {rate / 1e6:.3f} {way}")
                assert rate < 0.51e6
        quickest_s(wire, "down", PORT, 50, under_s=bits / 0.6e6)

    def test_loss_each_way_on_our_ports_only(self, wire, link):
        checks.check_loss_each_way(wire, link, 4000)

    def test_total_loss(self, wire, link):
        checks.check_total_loss(wire, link)

    def test_tcp_suffers_packet_by_packet(self, wire, link):
        checks.check_tcp_suffers_packet_by_packet(wire, link)


def test_bursts_keep_the_mean_loss(wire):
    count = 6000
    with netem.on_ports(netem.Settings(interface=DEV, burst_packets=4), None, [PORT]) as link:
        with link.impair(Conditions(0.15)):
            lost = set(range(count)) - set(wire.send("down", PORT, count))
        assert len(wire.send("down", PORT, 200)) == 200
    bursts = sum(number - 1 not in lost for number in lost)
    print(f"15% in bursts of 4 asked: {len(lost) / count:.2%} in bursts of {len(lost) / bursts:.2f}")
    assert link.burst_packets == 4
    assert len(lost) / count == pytest.approx(0.15, abs=0.05)
    assert len(lost) / bursts == pytest.approx(4, abs=1.1)


def test_a_foreign_qdisc_is_refused_and_kept(wire):
    wire.server.run("tc", "qdisc", "add", "dev", DEV, "root", "handle", "1:", "netem", "delay", "1ms")
    before = wire.state()
    with pytest.raises(RigFault, match=r"someone else's qdisc \(netem 1:\)"):
        netem.on_ports(netem.Settings(interface=DEV), None, [PORT]).__enter__()
    assert wire.state() == before
    wire.server.run("tc", "qdisc", "del", "dev", DEV, "root")


def test_a_killed_helper_is_cleared(wire):
    checks.check_killed_helper_is_cleared(wire, netem, wire.state)
