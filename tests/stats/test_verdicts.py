import math
from dataclasses import replace

import numpy as np
import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats import metrics
from pytest_mqtls.stats.estimate import estimate
from pytest_mqtls.stats.formula import Operation, Term, phrase, unit
from pytest_mqtls.stats.verdicts import Claim
from pytest_mqtls.trials import Accuracy
from tests.support.cycles import draw, ratio, term


def cycles(count=240, seed=0, **model):
    return draw(np.random.default_rng(seed), count, **model)


def changed(trials, **values):
    return [replace(trial, values=trial.values | values) for trial in trials]


@pytest.mark.parametrize(
    ("bounds", "outcome"),
    [
        ({"above": 1.2}, "holds"),
        ({"above": 1.5}, "inconclusive"),
        ({"above": 1.8}, "refuted"),
        ({"below": 1.8}, "holds"),
        ({"below": 1.2}, "refuted"),
        ({"above": 1 / 1.8, "below": 1.8}, "holds"),
        ({"above": 1 / 1.5, "below": 1.5}, "inconclusive"),
        ({"above": 1 / 1.1, "below": 1.1}, "refuted"),
    ],
)
def test_one_band_decides_every_relation(bounds, outcome):
    arms = {"slow": cycles(extra_s=1.03), "fast": cycles(seed=1)}  # 3.1 s against 2.06 s
    assert Claim(ratio("awake_time", "slow", "fast"), "", **bounds).judge(arms, 1, 1).outcome == outcome


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_handful_of_trials_decides_nothing_however_exact_they_look(count):
    finding = Claim(term("connect_time", 0), "", below=5).judge({0: cycles(count)}, 1, 1)
    assert finding.outcome == "inconclusive"
    assert "too few trials" in finding.explanation()


@pytest.mark.parametrize(
    ("claim", "loss"),
    [
        (Claim(term("awake_time", 0), "", below=2.1), 0),
        (Claim(term("connect_time", 0), "", above=0.02), 1e-9),  # nearly all of its band is a guard
    ],
)
def test_the_trials_that_it_asks_for_would_decide(claim, loss):
    few = cycles(30, seed=2, loss=loss)
    finding = claim.judge({0: few}, 1, 1)
    assert finding.outcome == "inconclusive"
    needed = int(finding.notes[0].split("about ")[1].split()[0].replace(",", ""))
    assert claim.judge({0: few * math.ceil(needed / 30)}, 1, 1).outcome == "holds"
    assert claim.judge({0: few * (needed // 60)}, 1, 1).outcome == "inconclusive"


def test_more_trials_cannot_beat_the_meter():
    coarse = cycles(meter=Accuracy("coarse", offset_limit_w=0.02))
    finding = Claim(term("power", 0), "", below=0.065).judge({0: coarse}, 1, 1)
    assert "the meter's own limits" in finding.notes[0]
    assert finding.estimate.budget[0][0] == "meter offset"


def test_a_power_below_the_meters_offset_is_not_resolved():
    found = estimate(term("power", 0), {0: cycles(meter=Accuracy("coarse", offset_limit_w=0.2))})
    assert found.low < 0
    assert found.warnings[0].startswith("not resolved")


def test_dividing_by_a_power_that_is_not_resolved_gives_no_upper_bound():
    arms = {arm: cycles(seed=arm, meter=Accuracy("coarse", offset_limit_w=0.2)) for arm in (0, 1)}
    found = estimate(term("efficiency", 0), {0: arms[0]})
    assert 0 < found.low < found.value < found.high == math.inf
    assert Claim(ratio("power", 0, 1), "", below=2).judge(arms, 1, 1).outcome == "inconclusive"


def test_a_sleep_that_is_not_resolved_leaves_a_band_where_the_wake_outweighs_it():
    def wakes(awake_s):
        values = {"awake_s": awake_s, "wake_energy_j": 0.23 * awake_s, "sleep_energy_j": 2e-5, "sleep_s": 0.3}
        product = {"kind": "product", "wake": "reset", "period_s": 10.0}
        return [replace(trial, workload=product) for trial in changed(cycles(30), **values)]

    new, old = (Term("", metrics.find("product", "energy_per_cycle"), arm) for arm in ("new", "old"))
    found = estimate(Operation("/", new, old), {"new": wakes(6.0), "old": wakes(3.0)})
    assert 1.9 < found.low < 2 < found.high < 2.1
    assert any(warning.startswith("not resolved") for warning in found.warnings)


def test_what_may_be_negative_or_zero_proves_nothing_by_its_scale():
    arms = {"a": cycles(extra_s=0.01), "b": cycles()}  # a difference far inside its own band
    a, b = term("awake_time", "a"), term("awake_time", "b")
    assert estimate(Operation("+", a, Operation("*", -1.0, b)), arms).low < 0
    assert estimate(Operation("/", 1.0, Operation("-", a, b)), arms).high == math.inf
    offsets = [changed([one], reported_offset=one.values["awake_s"] - 2.05)[0] for one in cycles()]
    found = estimate(Term("", metrics.find("product", "offset"), 0), {0: offsets})
    assert found.low < 0 < found.value


def test_arms_that_time_out_at_different_limits_are_flagged():
    arms = {limit: changed(cycles(30), timeout_s=limit, timed_out=1.0) for limit in (5.0, 10.0)}
    assert "different time-outs" in estimate(ratio("connect_time", 5.0, 10.0), arms).warnings[0]


def test_trials_from_two_ranges_each_bring_their_own_limits():
    exact, coarse = Accuracy("exact"), Accuracy("coarse", offset_limit_w=0.01)
    found = estimate(term("power", 0), {0: cycles(30, meter=exact) + cycles(10, meter=coarse)})
    assert dict(found.budget)["meter offset"] == pytest.approx(0.25 * 0.01 / math.sqrt(3))


def test_an_arm_that_delivers_nothing_still_gives_verdicts():
    arms = {
        "good": cycles(),
        "dead": changed(cycles(), delivered=0.0),
        "also dead": changed(cycles(), delivered=0.0),
    }

    def outcome(a, b):
        return Claim(ratio("efficiency", a, b), "", above=1.02).judge({a: arms[a], b: arms[b]}, 1, 1)

    assert outcome("good", "dead").outcome == "holds"
    assert outcome("good", "dead").record()["value"] is None
    assert outcome("dead", "good").outcome == "refuted"
    assert outcome("dead", "also dead").outcome == "inconclusive"


def test_one_connection_is_one_observation():
    clustered = [replace(trial, block=index // 10, clustered=True) for index, trial in enumerate(cycles(60))]
    assert estimate(term("awake_time", 0), {0: clustered}).dof == pytest.approx(5)


def test_pairing_cancels_what_the_seeds_share():
    arms = {"new": cycles(extra_s=0.01), "old": cycles()}
    formula = ratio("awake_time", "new", "old")
    assert estimate(formula, arms).low < 1 < estimate(formula, arms, paired=True).low


def test_a_claim_among_many_is_harder_to_refute():
    arms = {0: cycles()}
    edge = estimate(term("awake_time", 0), arms, 0.01).high
    claim = Claim(term("awake_time", 0), "", above=edge)
    assert claim.judge(arms, 1, 1).outcome == "refuted"
    assert replace(claim, among=10).judge(arms, 1, 1).outcome == "inconclusive"


def test_units_are_carried_and_checked():
    assert unit(ratio("power", 0, 1)) == ""
    assert unit(Operation("/", term("wire_bytes", 0), term("energy_per_cycle", 0))) == "B/J"
    assert unit(Operation("*", term("power", 0), term("awake_time", 0))) == "J"
    with pytest.raises(BadInput, match="units differ"):
        Operation("-", term("power", 0), term("awake_time", 0))


def test_a_statement_says_once_what_the_arms_share():
    formula = ratio("power", "odp plain qos0", "odp static-rsa qos0")
    assert phrase(formula, "> 1") == "power(plain) / power(static-rsa) > 1, for odp qos0"


def test_a_misspelt_metric_gets_a_suggestion():
    with pytest.raises(BadInput, match="did you mean 'efficiency'"):
        metrics.find("scenario", "eficiency")
