import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from pytest_mqtls.drivers.broker import process
from pytest_mqtls.drivers.link import nftables
from pytest_mqtls.errors import BadInput, MissingPart, RigFault
from pytest_mqtls.workloads.conditions import Conditions
from tests.drivers.link import wire as checks
from tests.drivers.link.wire import DEV, PORT
from tests.support import netns

pytestmark = pytest.mark.heavy
SETTINGS = nftables.Settings(interface=DEV)


@pytest.fixture
def wire():
    with checks.wired() as wire:
        wire.server.run("nft", "add", "table", "netdev", "someone_elses")
        yield wire


@pytest.fixture
def snapshot(wire):
    return lambda: (wire.state(), wire.server.run("nft", "list", "ruleset"))


@pytest.fixture
def link(snapshot):
    before = snapshot()
    with nftables.on_ports(SETTINGS, None, [PORT, 8883]) as link:
        yield link
    assert snapshot() == before


def test_loss_each_way_on_our_ports_only(wire, link):
    checks.check_loss_each_way(wire, link, 20000)


def test_total_loss(wire, link):
    checks.check_total_loss(wire, link)


def test_tcp_suffers_packet_by_packet(wire, link):
    checks.check_tcp_suffers_packet_by_packet(wire, link)


def test_an_error_in_the_block_lifts_the_loss(wire, link):
    with pytest.raises(KeyboardInterrupt), link.impair(Conditions(1)):
        raise KeyboardInterrupt
    assert len(wire.send("up", PORT, 50)) == 50


def test_what_it_cannot_do_is_refused(link):
    with pytest.raises(MissingPart, match="netem"), link.impair(Conditions(0.1, delay_ms=5)):
        pass
    with link.impair(Conditions(0.1, delay_ms=0)), pytest.raises(BadInput, match="already"):
        link.impair(Conditions(0.2)).__enter__()


def test_the_brokers_traffic_is_impaired_but_not_its_subscriber(wire, site):
    with (
        process.connect(process.Settings(address=netns.SERVER_ADDRESS), site) as broker,
        nftables.connect(SETTINGS, site, broker) as link,
    ):
        with link.impair(Conditions(1)) as counts, wire.client.entered():
            for port in broker.ports():
                with pytest.raises(TimeoutError):
                    socket.create_connection((netns.SERVER_ADDRESS, port), 0.02)
            assert broker.received(["nothing/1"]) == set()
        assert counts.up_dropped == 7


RUN = f"""
import sys
from pytest_mqtls.drivers.link import nftables
from pytest_mqtls.workloads.conditions import Conditions
settings = nftables.Settings(interface="{DEV}")
with nftables.on_ports(settings, None, [{PORT}]) as link, link.impair(Conditions(1)):
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def another_run():
    """Yields the run and its helper, with everything being dropped."""
    argv = [sys.executable, "-c", RUN]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"\n"
        yield run, psutil.Process(run.pid).children()[0]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_leaves_nothing(wire, snapshot, number):
    before = snapshot()
    with another_run() as (run, _):
        assert wire.send("up", PORT, 10) == {}
        run.send_signal(number)
    deadline = time.monotonic() + 20
    while snapshot() != before:
        assert time.monotonic() < deadline


def test_a_killed_helper_is_cleared(wire, snapshot):
    checks.check_killed_helper_is_cleared(wire, nftables, snapshot)
    assert nftables.clear(SETTINGS, None) == []


def test_the_next_run_takes_over_from_a_killed_one(wire, snapshot):
    before = snapshot()
    with another_run() as (run, helper):
        helper.kill()
        run.kill()
    with nftables.on_ports(SETTINGS, None, [PORT]):
        assert len(wire.send("up", PORT, 50)) == 50
    assert snapshot() == before


def test_a_live_run_is_left_alone(wire):
    with another_run():
        assert nftables.clear(SETTINGS, None) == []
        with pytest.raises(RigFault, match="another run"):
            nftables.on_ports(SETTINGS, None, [PORT]).__enter__()
        assert wire.send("up", PORT, 10) == {}


def test_a_wrong_interface_lists_the_right_ones(wire):
    wrong = nftables.Settings(interface="wlan7")
    with pytest.raises(RigFault, match=f"no interface wlan7; this host has lo, {DEV}"):
        nftables.on_ports(wrong, None, [PORT]).__enter__()
    assert nftables.clear(wrong, None) == []
