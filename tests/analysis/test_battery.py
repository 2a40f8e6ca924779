import json
import math
import random
from dataclasses import replace

import pytest
from click.testing import CliRunner

from pytest_mqtls import Scenario
from pytest_mqtls.cli import main
from pytest_mqtls.stats.battery import Use, cost, life
from tests.report.runs import AWAKE_W, METER, SLEEP_W, cycles, store, wakes

PLAIN, TLS = Scenario("odp"), Scenario("odp", tls="ecdhe-rsa")
ENERGY_J = 2000 * 3.6 * 3.3


def true_days(awake_s, period_s=10, sleep_w=SLEEP_W, energy_j=ENERGY_J):
    return energy_j / 86_400 * period_s / (awake_s * AWAKE_W + (period_s - awake_s) * sleep_w)


def battery(folder, options=""):
    return CliRunner().invoke(main, ["battery", str(folder), "--capacity", "2000", *options.split()])


@pytest.fixture
def twins(tmp_path):
    connections = cycles(Scenario("ce"))
    return store(tmp_path, [*cycles(TLS, awake_s=4, scatter_s=0), *cycles(PLAIN, scatter_s=0), *connections])


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ("", {}),
        ("--capacity 1Ah --voltage 3.7V --usable 80%", {"energy_j": 3600 * 3.7 * 0.8}),
        ("--period 10m", {"period_s": 600}),
        ("--sleep-current 2mA", {"sleep_w": 0.0066}),
        ("--period 3600 --sleep-current 20µA", {"period_s": 3600, "sleep_w": 66e-6}),
    ],
)
def test_life_and_the_cost_of_tls(twins, options, truth):
    plain, tls = (
        one["metrics"] for one in json.loads(battery(twins, f"{options} --json").stdout)["workloads"]
    )
    assert plain["battery_life"]["value"] == pytest.approx(true_days(3, **truth))
    assert tls["battery_life"]["value"] == pytest.approx(true_days(4, **truth))
    assert tls["tls_cost"]["value"] == pytest.approx(true_days(3, **truth) - true_days(4, **truth))
    assert tls["tls_cost"]["unit"] == plain["battery_life"]["unit"] == "days"
    assert "tls_cost" not in plain


@pytest.mark.parametrize(("period_s", "sleep_w"), [(None, None), (60, None), (600, None), (600, SLEEP_W)])
def test_the_bands_cover_the_truth_whatever_the_meters_errors(period_s, sleep_w):
    draw, use, runs = random.Random(1), Use(ENERGY_J, period_s, sleep_w), 150
    lives = costs = 0
    for seed in range(runs):
        errors = {"gain": METER.gain_limit, "offset_w": METER.offset_limit_w}
        errors = {name: draw.uniform(-limit, limit) for name, limit in errors.items()}
        plain, tls = (
            cycles(one, 20, awake_s, 0.3, seed, **errors) for one, awake_s in ((PLAIN, 3), (TLS, 4))
        )
        lasts, lost = life(plain, use)["battery_life"], cost(plain, tls, use)
        lives += lasts.low < true_days(3, period_s or 10) < lasts.high
        costs += lost.low < true_days(3, period_s or 10) - true_days(4, period_s or 10) < lost.high
    assert min(lives, costs) >= 0.91 * runs  # 95%, less two standard errors and a bit


def test_one_meters_errors_cancel_in_the_cost():
    plain, use = cycles(PLAIN, scatter_s=0), Use(ENERGY_J)
    same, other = (
        cost(plain, cycles(TLS, awake_s=3.03, scatter_s=0, meter=meter), use)
        for meter in (METER, replace(METER, identity="another"))
    )
    assert other.low < 0 < same.low
    assert same.u < other.u / 50


def test_a_sleep_current_below_the_meters_limit_leaves_a_long_life_open(twins):
    plain, tls = (
        one["metrics"] for one in json.loads(battery(twins, "--period 1d --json").stdout)["workloads"]
    )
    assert plain["battery_life"]["high"] is None
    assert (tls["tls_cost"]["low"] > 0, tls["tls_cost"]["high"]) == (True, None)
    assert "not resolved" in battery(twins, "--period 1d").stdout
    assert "pass --sleep-current" in plain["battery_life"]["warnings"][0]

    supplied = battery(twins, "--period 1d --sleep-current 20uA").stdout
    assert "86400 s (supplied" in supplied
    assert "20 uA (supplied" in supplied
    assert "not resolved" not in supplied
    assert " inf" not in supplied


def test_a_device_that_stays_connected_does_not_take_the_sleep_current():
    found = life(cycles(Scenario("co"), scatter_s=0), Use(ENERGY_J, sleep_w=1.0))["battery_life"]
    assert found.value == pytest.approx(true_days(3))
    assert any("stays connected" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("options", "truth"),
    [("", (600,)), ("--period 1h", (3600,)), ("--sleep-current 1mA", (600, 0.0033))],
)
def test_a_product_that_the_rig_woke_lives_by_its_real_period(tmp_path, options, truth):
    result = battery(store(tmp_path, wakes(period_s=600)), f"{options} --json")
    assert json.loads(result.stdout)["metrics"]["battery_life"]["value"] == pytest.approx(
        true_days(3, *truth)
    )


def test_one_workload_is_the_top_level_and_a_model_is_marked(tmp_path):
    store(tmp_path, cycles(PLAIN, meter=replace(METER, modelled=True)))
    found = json.loads(battery(tmp_path, "--json").stdout)["metrics"]["battery_life"]
    assert found["low"] < found["value"] < found["high"] < math.inf
    assert found["modelled"]
    assert " days*" in battery(tmp_path).stdout


def test_a_workload_that_has_no_life_is_named_and_the_others_are_kept(twins):
    result = battery(twins, "--period 3.5")
    assert result.exit_code == 0
    assert "left out: deep sleep between messages, ecdhe-rsa qos0 40B: it is awake for 4 s" in result.stdout


@pytest.mark.parametrize(
    ("trials", "options", "message"),
    [
        ([], "", "no device that publishes in cycles"),
        (cycles(PLAIN, meter=None), "", "no power meter"),
        (wakes(), "", "does not know its period"),
        (cycles(PLAIN), "--period 2", "a period of 2 s cannot hold"),
        (cycles(PLAIN, awake_s=10, scatter_s=0), "--period 1h", "supply the sleep current"),
        (cycles(PLAIN, offset_w=-0.0005), "--period 1d", "not above zero"),
        (cycles(PLAIN), "--sleep-current 20", "its unit too"),
        (cycles(PLAIN), "--capacity 0", "--capacity must be"),
        (cycles(PLAIN), "--capacity 9Wh", "is not a capacity"),
        (cycles(PLAIN), "--usable 80", "write 15% as"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, trials, options, message):
    result = battery(store(tmp_path, trials), options)
    assert result.exit_code == 2
    assert message in result.stderr
