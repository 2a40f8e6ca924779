from dataclasses import replace

import numpy as np
import pytest

from pytest_mqtls.stats.gate import Regression, screen
from pytest_mqtls.stats.trends import change_points
from tests.support.cycles import Population, draw, ratio, term, until_decided


def gate(extra_s, metric="awake_time", **settings):
    rule = Regression(ratio(metric, "new", "old"), "", paired=True, **{"detect": 0.1, **settings})
    arms = {
        "new": draw(np.random.default_rng(0), 360, extra_s=extra_s),
        "old": draw(np.random.default_rng(0), 360),
    }
    finding = until_decided(rule, arms, look=30)
    return finding.outcome, finding.change


@pytest.mark.parametrize(
    ("extra_s", "settings", "expected"),
    [
        (0.0, {}, ("holds", "none")),
        (0.06, {}, ("holds", "none")),  # 3%: real, but under half of the margin
        (0.06, {"detect": 0.02}, ("regressed", "regressed")),
        (0.2, {}, ("regressed", "regressed")),
        (-0.2, {}, ("holds", "improved")),
        (0.2, {"allowed": 0.15}, ("holds", "accepted")),
        (0.35, {"allowed": 0.15}, ("regressed", "regressed")),
        (0.4, {"metric": "efficiency", "larger_is_better": True}, ("regressed", "regressed")),
        (0.42, {"metric": "efficiency", "larger_is_better": True, "allowed": 0.15}, ("holds", "accepted")),
    ],
)
def test_what_a_change_counts_as(extra_s, settings, expected):
    assert gate(extra_s, **settings) == expected


def test_a_first_look_with_no_loss_seen_does_not_clear_delivery():
    trials = draw(np.random.default_rng(0), 30)
    rule = Regression(ratio("delivered", "new", "old"), "", 0.05, larger_is_better=True, paired=True)
    assert rule.judge({"new": trials, "old": trials}, 1, 12).outcome == "inconclusive"


def test_unpaired_builds_raise_no_alarm_unchanged_and_do_at_ten_percent():
    old, slower = Population(1), Population(2, extra_s=0.206)
    rule = Regression(ratio("awake_time", "new", "old"), "", 0.1)

    def outcomes(new):
        return [
            until_decided(rule, {"new": new.sample(360), "old": old.sample(360)}, 30).outcome
            for _ in range(100)
        ]

    assert set(outcomes(old)) == {"holds"}
    assert outcomes(slower).count("regressed") >= 95


RULE = Regression(term("awake_time", 0), "", 0.1)


def nights(count, seed=0, spread=0.02, level=1.0):
    return [
        (level * float(np.exp(spread * z)), 0.002) for z in np.random.default_rng(seed).standard_normal(count)
    ]


def test_nights_that_are_tight_within_and_shifted_between_are_cleared():
    past = nights(20)
    cleared = [screen(RULE, tonight, past) is not None for tonight in nights(200, seed=1)]
    assert np.mean(cleared) > 0.95
    assert screen(RULE, (1.1, 0.002), past) is None


def test_a_short_or_noisy_history_clears_nothing():
    assert screen(RULE, (1.0, 0.002), nights(9)) is None
    assert screen(replace(RULE, detect=0.02), (1.0, 0.002), nights(20)) is None


def test_a_slow_drift_is_not_absorbed():
    drifting = [(1.001**night, 0.002) for night in range(120)]
    assert screen(RULE, (1.001**120, 0.002), drifting) is None


@pytest.mark.parametrize("seed", range(20))
def test_a_step_of_ten_percent_is_placed_within_one_run(seed):
    values = [value for value, _ in nights(17, seed) + nights(13, seed + 100, level=1.1)]
    [found] = change_points(values)
    assert abs(found.index - 17) <= 1


def test_noise_and_lone_outliers_are_no_change_points():
    false = 0
    for seed in range(200):
        values = np.array(nights(60, seed))[:, 0]
        values[seed % 60] *= 1.5
        false += bool(change_points(values))
    assert false <= 2
    assert change_points([3.0] * 30) == []
    assert [found.index for found in change_points([0.0] * 5 + [1.0] * 5)] == [5]
