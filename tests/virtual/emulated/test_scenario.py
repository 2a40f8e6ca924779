"""The bundled firmware's core, built for the lx106, as a `Scenario` with engine = "lx106"."""

import json

import pytest

from pytest_mqtls import Scenario, open_rig
from pytest_mqtls.errors import BadInput, NeverConnected
from pytest_mqtls.rig import rigfile
from tests.support.sensor import SensorProject, port_command


def rig_file(folder, device):
    (folder / "virtual.toml").write_text(f"format = 1\n[device]\n{device}\n")
    return folder / "virtual.toml"


@pytest.mark.heavy
def test_each_pattern_runs_from_the_ports_elf_file(tmp_path):
    file = rig_file(tmp_path, f'engine = "lx106"\nbuild = {json.dumps(port_command())}')
    with open_rig(file, out=tmp_path / "run") as rig:
        sleeping = rig.measure(Scenario("odp", qos=1), 3)
        connected = rig.measure(Scenario("co"), 3)
        secured = rig.measure(Scenario("ce", tls="ecdhe-rsa"), 2)
    for found in (sleeping, connected):
        assert found["delivered"].value == 1
        assert [trial.values["duration_s"] for trial in found.trials] == pytest.approx([10] * 3, abs=0.25)
    assert sleeping["sleep_power"].value == pytest.approx(3.3 * 20e-6)
    assert sleeping["awake_time"].value > sleeping["join_time"].value > 3.5 > connected["awake_time"].value
    assert secured["connect_time"].value > 0.5 > 10 * sleeping["connect_time"].value
    assert secured.trials[0].notes["suite"] == "ecdhe-rsa"
    assert all(figure.modelled for figure in secured.values())


@pytest.mark.heavy
def test_other_firmware_is_sent_to_product(tmp_path):
    SensorProject(tmp_path).build()
    file = rig_file(tmp_path, 'engine = "lx106"\nimage = "sensor.elf"')
    with open_rig(file, out=tmp_path / "run") as rig, pytest.raises(NeverConnected, match="use Product"):
        rig.measure(Scenario("odp"), 1)


@pytest.mark.parametrize(
    ("device", "words"),
    [('engine = "qemu"', "'host' or 'lx106'"), ('image = "a.elf"', 'for engine = "lx106"')],
)
def test_a_wrong_engine_is_refused(tmp_path, device, words):
    with pytest.raises(BadInput, match=words):
        rigfile.load(rig_file(tmp_path, device))
