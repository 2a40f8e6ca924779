"""`examples/sensor` and the port, built on the real Arduino core as `.github/workflows/images.yml` does."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_mqtls import Product, Scenario, Tls, open_rig

FOLDER = Path(os.environ.get("MQTLS_TEST_IMAGES", "")).absolute()
SENSOR = Product(image="sensor.elf", topic="home/+/state", period_s=300)


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("sensor.elf", "port.elf"):
        if "MQTLS_TEST_IMAGES" not in os.environ or not (FOLDER / name).exists():
            pytest.skip(f"MQTLS_TEST_IMAGES names no folder with {name}")
        shutil.copy(FOLDER / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_example_delivers_and_a_failed_wake_has_a_budget(project):
    with open_rig(out=project / "run") as rig:
        assert rig.measure(SENSOR, 3)["delivered"].value == 1
        for bad_day in ({"outage": True}, {"loss": 1}):
            assert rig.metric("energy_per_wake", replace(SENSOR, **bad_day)).less_than(3)


def test_the_port_runs_each_pattern_and_sends_its_handshake_in_whole_flights(project):
    (project / "lx106.toml").write_text('format = 1\n[device]\nengine = "lx106"\nimage = "port.elf"\n')
    with open_rig(project / "lx106.toml", out=project / "run") as rig:
        assert rig.measure(Scenario("co", qos=1), 2)["delivered"].value == 1
        assert rig.measure(Scenario("ce", tls="static-rsa"), 2)["timed_out"].value == 0
        pinned, chain = (
            rig.measure(Scenario("odp", tls=Tls("ecdhe-ecdsa", chain=chain)), 3) for chain in (False, True)
        )
    assert pinned["delivered"].value == chain["delivered"].value == 1
    assert pinned["wire_bytes"].value == pytest.approx(chain["wire_bytes"].value, rel=0.05)
    assert [trial.values["duration_s"] for trial in pinned.trials] == pytest.approx([10] * 3, abs=0.1)
