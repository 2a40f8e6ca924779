"""The regression gate. Run it with --mqtls-against origin/main, or nightly with --mqtls-history DIR."""

import pytest

from pytest_mqtls import Scenario

pytestmark = pytest.mark.gate


@pytest.fixture
def detect(esp8266):
    """With the same seeds on both builds, 2% stands out. A board has effects tied to one flash."""
    return 0.02 if esp8266.repeatable else 0.10


@pytest.mark.parametrize(
    "metric", ["energy_per_cycle", "connect_time", "awake_time", "wire_bytes", "delivered"]
)
@pytest.mark.parametrize(("tls", "qos"), [(None, 0), ("ecdhe-rsa", 1)])
def test_no_regression(rig, period_s, detect, tls, qos, metric):
    scenario = Scenario("odp", tls=tls, qos=qos, period_s=period_s)
    assert rig.metric(metric, scenario).not_regressed(detect)
