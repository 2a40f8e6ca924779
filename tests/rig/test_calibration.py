"""`mqtls calibrate`, on runs of a virtual rig whose settings it is not told."""

import json
import tomllib
from dataclasses import replace

import pytest
from click.testing import CliRunner

from pytest_mqtls import Product, Scenario, Tls, open_rig
from pytest_mqtls.cli import main
from pytest_mqtls.rig.calibration.currents import fit_currents
from pytest_mqtls.rig.calibration.fit import Fit
from pytest_mqtls.rig.calibration.stored import groups
from pytest_mqtls.store.ledger import encode, read_trials
from pytest_mqtls.trials import Accuracy
from tests.support.sensor import SensorProject

HIDDEN = {
    "boot_s": 0.27,
    "join_s": 1.6,
    "join_spread": 0.08,
    "cycles_per_instruction": 2.1,
    "delay_ms": 9,
    "awake_ma": 83,
    "sleep_ma": 0.15,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    (folder / "rig.toml").write_text(Fit(HIDDEN).toml())
    with open_rig(folder / "rig.toml", out=folder / "run", seed=5) as rig:
        rig.measure(Scenario("odp", qos=1), 900)
        rig.measure(Scenario("ce", tls=Tls("static-rsa", chain=True), loss=0.05), 30)
    return folder / "run"


def calibrate(*arguments):
    return CliRunner().invoke(main, ["calibrate", *map(str, arguments)])


def test_it_recovers_the_settings_and_predicts_another_workload(run, tmp_path):
    out = tmp_path / "fitted.toml"
    result = calibrate(run, "--out", out, "--json")
    assert result.exit_code == 0, result.output
    found, file = json.loads(result.stdout), tomllib.loads(out.read_text())
    keys = file["device"] | file["link"] | file["meter"]
    assert {key: keys[key] for key in HIDDEN} == pytest.approx(HIDDEN, rel=0.05)
    assert found["fitted"]["meter"] == file["meter"]
    assert list(found["undetermined"]) == ["idle_ma"]
    assert found["modelled"]
    assert "describes no physical board" in " ".join(out.read_text().replace("#", "").split())
    assert max(abs(one["relative"]) for one in found["differences"] if "odp" in one["workload"]) < 0.02

    unseen, figures = Scenario("odp", tls="ecdhe-ecdsa", qos=2, period_s=60), []
    for rig_file in (run.parent / "rig.toml", out):
        with open_rig(rig_file, out=tmp_path / rig_file.stem) as rig:
            figures.append(rig.measure(unseen, 10)["energy_per_cycle"].value)
    assert figures[1] == pytest.approx(figures[0], rel=0.05)


def as_on_a_board(trial, sleep_s, offset_w):
    """It stays awake for 0.2 s after its record, and then sleeps at 5 mW."""
    return replace(
        trial,
        workload=trial.workload | {"period_s": sleep_s + 2},
        values=trial.values | {"sleep_s": sleep_s, "sleep_energy_j": 0.2 * 0.25 + 0.005 * sleep_s},
        meters={"device": Accuracy("a meter", 0.03, offset_w)},
        repeatable=False,
    )


def currents(run, sleeps_s, offset_w=0.001):
    trials = [as_on_a_board(one, sleep_s, offset_w) for one in read_trials(run)[:10] for sleep_s in sleeps_s]
    fit_currents(fit := Fit(), groups(trials)[0])
    return fit


def test_it_says_what_a_real_meter_leaves_open_about_sleep(run):
    assert currents(run, [8, 58]).keys["sleep_ma"] == pytest.approx(5 / 3.3)
    assert currents(run, [8, 58]).keys["gain_limit"] == 0.03
    assert "includes what the chip spends on falling asleep" in currents(run, [8]).notes[0]
    assert "offset limit of 6 mW" in currents(run, [600], offset_w=0.006).undetermined["sleep_ma"]


def test_it_overwrites_no_other_file_and_refuses_a_run_that_determines_nothing(run, tmp_path):
    out = tmp_path / "rig.toml"
    out.write_text("mine")
    assert "was not written by `mqtls calibrate`" in calibrate(run, "--out", out).output
    assert out.read_text() == "mine"
    (tmp_path / "trials.jsonl").write_bytes(encode([replace(one, meters={}) for one in read_trials(run)[:3]]))
    result = calibrate(tmp_path, "--out", tmp_path / "new.toml")
    assert (result.exit_code, "determines no setting" in result.output) == (2, True)
    assert not (tmp_path / "new.toml").exists()


@pytest.mark.heavy
def test_a_products_run_fits_the_emulated_chip_whose_join_keeps_its_steps(tmp_path, monkeypatch):
    project = SensorProject(tmp_path / "project")
    monkeypatch.chdir(project.folder)
    project.build("longer.elf", WARM_UP_MS=400, QOS=1)
    project.build("quick.elf", PERSISTENT_WIFI=True)
    project.set().build()
    hidden = {"dhcp_ms": 1700, "slow_join_ms": 300, "radio_on_ma": 88, "deep_sleep_ma": 3}
    project.write("hidden.toml", Fit(hidden).toml())

    def energies_j(rig_file, *images):
        with open_rig(rig_file, out=f"{rig_file}-{images[0]}") as rig:
            products = (Product(image=image, topic="home/+/state", period_s=300) for image in images)
            return [rig.measure(product, 60)["energy_per_wake"].value for product in products]

    energies_j("hidden.toml", "sensor.elf")
    (project.folder / "sensor.elf").rename("moved.elf")
    assert "name its ELF file with --image" in " ".join(calibrate("hidden.toml-sensor.elf").output.split())
    found = json.loads(calibrate("hidden.toml-sensor.elf", "--image=moved.elf", "--json").stdout)
    assert {"boot_s", "cycles_per_instruction"} <= set(found["undetermined"])
    assert found["fitted"]["meter"]["sleep_ma"] == pytest.approx(3, rel=0.01)
    assert len(found["differences"]) == 4
    assert max(abs(one["relative"]) for one in found["differences"]) < 0.02

    longer_j, quick_j = energies_j("calibrated.toml", "longer.elf", "quick.elf")
    assert [longer_j] == pytest.approx(energies_j("hidden.toml", "longer.elf"), rel=0.05)
    assert quick_j < longer_j / 2
