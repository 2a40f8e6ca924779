"""The regression gate. Run it with --mqtls-against origin/main, or nightly with --mqtls-history DIR.

Each number is the regression that must not get through: 0.02 is 2%. A metric that the rig does not count is
left out, and the reports say so.
"""

import pytest

from pytest_mqtls import Scenario, Tls

pytestmark = pytest.mark.gate

RESOURCES = {
    "cpu_time": 0.25,  # without TLS, a wake computes for only a few milliseconds
    "peak_stack": 0.20,
    "least_free_heap": 0.02,
    "flash_erases": 0.10,
    "console_bytes": 0.25,
}


def sharp(rig, scenario, paired, on_a_board):
    """With the same seeds on both builds, small changes stand out. A board has effects tied to one flash."""
    return paired if rig.repeatable(scenario) else on_a_board


def cost(detect):
    return dict.fromkeys(["energy_per_cycle", "connect_time", "awake_time", "wire_bytes"], detect)


def test_plain(rig, period_s):
    day = Scenario("odp", period_s=period_s)
    detect = sharp(rig, day, 0.02, 0.10)
    assert rig.not_regressed(day, **cost(detect), **RESOURCES, static_ram=0.02, delivered=detect)


def test_tls(rig, period_s):
    day = Scenario("odp", tls="ecdhe-rsa", qos=1, period_s=period_s)
    assert rig.not_regressed(day, **cost(sharp(rig, day, 0.02, 0.10)), **RESOURCES, delivered=0.10)


def test_resumed_session(rig, period_s):
    day = Scenario("odp", tls=Tls("ecdhe-rsa", resume=True), qos=1, period_s=period_s)
    assert rig.not_regressed(day, **cost(sharp(rig, day, 0.02, 0.25)), delivered=0.25)


def test_staying_connected(rig, period_s):
    day = Scenario("co", qos=1, period_s=period_s)
    detect = sharp(rig, day, 0.02, 0.25)
    assert rig.not_regressed(day, energy_per_cycle=detect, wire_bytes=detect, **RESOURCES, delivered=0.25)


def test_lossy_link(rig, period_s):
    day = Scenario("odp", qos=1, loss=0.15, period_s=period_s)
    detect = sharp(rig, day, 0.10, 0.50)
    assert rig.not_regressed(
        day, energy_per_cycle=detect, awake_time=detect, wire_bytes=detect, delivered=detect
    )


@pytest.mark.parametrize("trouble", [{"outage": True}, {"loss": 1}], ids=["outage", "total-loss"])
def test_no_broker(rig, period_s, trouble):
    day = Scenario("odp", qos=1, period_s=period_s, **trouble)
    detect = sharp(rig, day, 0.02, 0.25)
    assert rig.not_regressed(day, energy_per_cycle=detect, awake_time=detect, **RESOURCES)
