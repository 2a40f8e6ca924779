"""Figures that were worked out independently, in closed form."""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
from GTC import cos, sin

from pytest_mqtls.stats.estimate import estimate
from pytest_mqtls.stats.formula import Term
from pytest_mqtls.stats.metrics.base import Metric
from pytest_mqtls.stats.published import as_published
from pytest_mqtls.trials import Accuracy, Trial
from tests.support.cycles import ratio, term

CASES = {
    case["id"]: case for case in json.loads((Path(__file__).parents[1] / "golden.json").read_text())["cases"]
}
CELLS = [name for name, case in CASES.items() if case["kind"] == "cell"]
GUARDS = pytest.mark.parametrize(("method", "guarded"), [("gum", False), ("gum_guarded", True)])


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-12)


def assert_matches(found, expected):
    dof = math.inf if expected["dof"] is None else expected["dof"]
    assert (found.value, found.u, found.dof) == close((expected["value"], expected["u"], dof))


def cycles(cell, limits, identity="one meter"):
    period_s = cell["period_s"]
    workload = {"kind": "scenario", "payload_bytes": cell["payload_bytes"], "period_s": period_s}
    trials = []
    for index, delivered in enumerate(cell["delivered"]):
        watts = cell["power_w"][index * period_s : (index + 1) * period_s]
        values = {
            "delivered": delivered,
            "duration_s": period_s,
            "energy_j": sum(watts),
            "power_squares_w2": sum(one**2 for one in watts),
        }
        trials.append(Trial(workload, values, meters={"device": Accuracy(identity, **limits)}))
    return trials


@GUARDS
@pytest.mark.parametrize("name", CELLS)
def test_a_cell(name, method, guarded):
    inputs, expected = CASES[name]["inputs"], CASES[name]["expected"]
    arms = {0: cycles(inputs, inputs["meter"])}
    for ours, theirs in (("throughput", "throughput"), ("power", "mean_power"), ("efficiency", "efficiency")):
        assert_matches(estimate(term(ours, 0), arms, guarded=guarded), expected[method][theirs])
    delivered = estimate(term("delivered", 0), arms)
    fraction = expected["delivered_fraction"]
    assert [delivered.value, delivered.low, delivered.high] == close(
        [fraction["value"], *fraction["interval_95"]]
    )


@pytest.mark.parametrize("name", CELLS)
def test_a_cell_as_published(name):
    inputs, expected = CASES[name]["inputs"], CASES[name]["expected"]["as_published"]
    found = as_published(cycles(inputs, inputs["meter"]), inputs["period_max_deviation_s"])
    assert found == close(
        {
            "throughput": expected["throughput"],
            "throughput_band": expected["throughput_band_eq5_literal"],
            "power": expected["mean_power"],
            "power_band": expected["mean_power_band"],
            "efficiency": expected["efficiency"],
            "efficiency_band": expected["efficiency_band_eq7"],
        }
    )


@GUARDS
@pytest.mark.parametrize(("meters", "second"), [("same_meter", "one meter"), ("separate_meters", "another")])
def test_a_shared_meter_cancels_in_a_ratio(method, guarded, meters, second):
    case = CASES["ratio-same-meter"]
    inputs = case["inputs"]
    arms = {"a": cycles(inputs["a"], inputs["meter"]), "b": cycles(inputs["b"], inputs["meter"], second)}
    assert_matches(
        estimate(ratio("efficiency", "a", "b"), arms, guarded=guarded), case["expected"][method][meters]
    )


def test_time_outs_are_kept():
    inputs, expected = (CASES["connect-one-timeout"][part] for part in ("inputs", "expected"))
    limit_s = inputs["timeout_s"]
    trials = [
        Trial({}, {"connect_s": time_s or limit_s, "timed_out": float(time_s is None), "timeout_s": limit_s})
        for time_s in inputs["times_s"]
    ]
    assert_matches(estimate(term("connect_time", 0), {0: trials}), expected["restricted_mean"])
    timed_out = estimate(term("timed_out", 0), {0: trials})
    assert [timed_out.low, timed_out.high] == close(expected["timeout_fraction"]["interval_95"])
    assert list(as_published(trials).values()) == close(list(expected["as_published"].values()))

    lossy = estimate(
        term("connect_time", 0), {0: [replace(trial, workload={"loss": 0.1}) for trial in trials]}
    )
    assert dict(lossy.budget)["rare retransmissions"] == close((limit_s - lossy.value) / len(trials))


@pytest.mark.parametrize(("name", "phase"), [("R", cos), ("X", sin), ("Z", lambda phi: 1)])
def test_correlated_inputs_as_in_the_gum_example_h2(name, phase):
    samples = CASES["gum-h2"]["inputs"]["paired_samples"]
    trials = [Trial({}, dict(zip(samples, row, strict=True))) for row in zip(*samples.values(), strict=True)]
    metric = Metric("ohm", lambda cell: cell.mean("V") / cell.mean("I") * phase(cell.mean("phi")))
    assert_matches(estimate(Term(name, metric, 0), {0: trials}), CASES["gum-h2"]["expected"][name])
