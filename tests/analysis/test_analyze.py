import json
from pathlib import Path
from statistics import fmean

import pytest
from click.testing import CliRunner

from pytest_mqtls.cli import main
from pytest_mqtls.store.ledger import encode
from pytest_mqtls.tables import cycle_tables
from pytest_mqtls.trials import Trial
from pytest_mqtls.workloads.scenario import Scenario

GOLDEN = json.loads((Path(__file__).parents[1] / "golden.json").read_text())
CYCLES = "delivered,power_w\n1,0.06\n0,0.21\n1,0.03\n"
AS_CYCLES = ("--payload", 40, "--period", 10)


def analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


def document(*arguments):
    result = analyze(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "case", [one for one in GOLDEN["cases"] if one["kind"] == "cell"], ids=lambda c: c["id"]
)
def test_a_table_of_cycles_gives_the_golden_figures(saved, case):
    given, expected = case["inputs"], case["expected"]
    period_s, meter = given["period_s"], given["meter"]
    rows = [
        f"{delivered},{fmean(given['power_w'][i * period_s : (i + 1) * period_s])}\n"
        for i, delivered in enumerate(given["delivered"])
    ]
    metrics = document(
        saved("".join(["delivered,power_w\n", *rows])),
        *("--payload", given["payload_bytes"], "--period", period_s, "--gain-limit", meter["gain_limit"]),
        *("--offset-limit", meter["offset_limit_w"], "--timebase-limit", meter["timebase_limit"]),
    )["metrics"]
    for name, figure in expected["gum_guarded"].items():
        found = metrics[name.removeprefix("mean_")]
        for key, wanted in figure.items():
            assert found[key] == (None if wanted is None else pytest.approx(wanted, rel=1e-6))
    delivered = metrics["delivered"]
    assert [delivered["low"], delivered["high"]] == pytest.approx(
        expected["delivered_fraction"]["interval_95"]
    )


def test_a_spreadsheets_cycles_equal_clean_ones_and_missing_rows_are_counted(saved):
    export = "\ufeffBench 2\r\n\r\nPower (mW);Delivered\r\n60,0;TRUE\r\n;1\r\n210;no\r\n5;\r\n30;1,0\r\n"
    found, clean = (document(saved(content), *AS_CYCLES) for content in (export, CYCLES))
    assert (found["cycles"], found["missing"]) == (3, 2)
    assert found["metrics"]["efficiency"]["value"] == pytest.approx(80 / 3)
    assert found["metrics"]["efficiency"]["u"] == pytest.approx(clean["metrics"]["efficiency"]["u"])


def test_a_log_says_what_it_read_and_what_it_left_out(saved):
    path = saved("Timestamp(ms),Current(uA)\n0,1000\n500,NaN\n1000,3000\n")
    found = document(path, "--voltage", 3, "--gain-limit", "1%")
    assert (found["readings"], found["missing"], found["warnings"]) == (2, 1, [])
    assert found["metrics"]["energy"]["value"] == pytest.approx(0.006)
    assert "meter gain" in found["metrics"]["power"]["budget"]
    text = analyze(path, "--voltage", 3).stdout
    for words in ("2 readings, 1 missing", "column 2 ('Current(uA)')", "0.006 W", "give --gain-limit"):
        assert words in text


def test_one_reading_has_no_band(saved):
    power = document(saved("power_w\n2\n"))["metrics"]["power"]
    assert (power["value"], power["low"], power["high"]) == (2, None, None)


def test_a_run_is_analysed_by_workload(saved, tmp_path):
    def trials(scenario, *awake_s):
        values = [{"duration_s": 10, "awake_s": one, "delivered": 1} for one in awake_s]
        return encode(
            Trial(scenario.record(), one, name=str(scenario), modelled=("awake_s",), rig="desk")
            for one in values
        )

    plain, secured = trials(Scenario("odp"), 3, 4), trials(Scenario("odp", tls="ecdhe-rsa"), 5, 6, 7)
    awake = document(saved(plain, "trials.jsonl"))["metrics"]["awake_time"]
    assert (awake["value"], awake["modelled"]) == (3.5, True)
    saved(plain + secured, "trials.jsonl")
    assert [one["metrics"]["awake_time"]["value"] for one in document(tmp_path)["workloads"]] == [3.5, 6]
    assert "odp ecdhe-rsa qos0 40B: 3 trials on the rig desk" in analyze(tmp_path).stdout
    assert "takes no option" in analyze(tmp_path, "--period", 5).stderr


@pytest.mark.parametrize(
    ("content", "arguments", "words"),
    [
        (CYCLES, (), "needs both --payload"),
        (CYCLES, ("--payload", 0, "--period", 10), "--payload must be"),
        (CYCLES, ("--payload", 40, "--period", "nan"), "not a duration"),
        (CYCLES, (*AS_CYCLES, "--gain-limit", 5), "write 15% as"),
        (CYCLES, (*AS_CYCLES, "--offset-limit", -1), "--offset-limit must be"),
        (CYCLES + "2,0.1\n", AS_CYCLES, "line 5, column 1 ('delivered'): '2' is not 0 or 1"),
        (CYCLES + "1,0.1\n" * 8, AS_CYCLES, "over 10 cycles"),
        ("power_w\n1\n2\n", AS_CYCLES, "no column 'delivered'"),
        ("current_a\n1\n2\n", ("--voltage", 0), "--voltage must be"),
    ],
)
def test_bad_input_exits_with_two_and_names_the_cause(saved, monkeypatch, content, arguments, words):
    monkeypatch.setattr(cycle_tables, "MAX_CYCLES", 10)
    result = analyze(saved(content), *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
