"""The summary at the end of pytest's output."""

from pytest_mqtls.report import terminal
from tests.report.runs import verdict

LONG = (
    "(connect_time_spread(static-rsa loss=10%) - connect_time_spread(plain loss=10%)) > 0 s" * 2 + ", for ce"
)


def holding(test, value=1.5, **more):
    return verdict(test, "holds", value, value - 0.1, value + 0.1, above=1.0) | {"statement": LONG} | more


def lines(verdicts, verbose=False):
    summary = {"verdicts": verdicts, "trials": 17_280, "rig_seconds": 160_000}
    return list(terminal.run_summary(summary, verbose=verbose))


def test_a_claim_is_one_line_in_its_own_words():
    found = lines([holding(f"test_tls_costs_energy[{one}]", one, claim="P11") for one in (1.291, 1.2, 1.496)])
    assert [(" ".join(line.text.split()), line.colour) for line in found] == [
        ("P11 TLS costs energy 3 hold: 1.2 to 1.5", "green"),
        ("verdicts: 3 hold; 17,280 trials, 44.4 h of rig time", ""),
    ]


def test_only_what_did_not_hold_is_opened_unless_every_verdict_is_asked_for():
    verdicts = [
        holding("test_a"),
        verdict("test_b", "refuted", 0.5, 0.4, 0.6, above=1.0),
        verdict("test_c", "inconclusive", 1.1, 0.9, 1.3, above=1.0)
        | {"notes": ["900 trials per arm would do"]},
    ]
    found = lines(verdicts)
    assert [line.colour for line in found if line.colour] == ["red", "yellow", "green"]
    assert found[1].text == "    refuted: the statement of test_b: 0.5 (0.4 to 0.6)"
    assert found[3].text.endswith("1.1 (0.9 to 1.3); 900 trials of each would do")
    assert not any("connect_time_spread" in line.text for line in found)
    assert any("connect_time_spread" in line.text for line in lines(verdicts, verbose=True))


def test_a_run_like_the_main_job_fits_a_screen_however_many_verdicts_are_inconclusive():
    verdicts = [holding(f"test_tls_claim_{number % 9}", claim=f"P{number % 9}") for number in range(40)]
    unsure = {
        "outcome": "inconclusive",
        "notes": ["if the value stands, about 790 trials per arm would decide it"],
    }
    verdicts += [
        holding(f"test_tls_claim_{number % 2}", claim=f"P{number % 2}", **unsure) for number in range(12)
    ]
    # The heading, the run's state and its folder make 25.
    assert len(lines(verdicts)) <= 22
    assert max(len(line.text) for verbose in (False, True) for line in lines(verdicts, verbose)) <= 100


def test_a_gain_beside_an_accepted_regression_is_no_improvement():
    found = lines([holding("test_a", change=change) for change in ("accepted", "improved")])
    assert "1 accepted, 1 holds" in found[0].text


def test_warnings_and_verdicts_that_nobody_asserted_stay_in_view():
    retried = {"warnings": ["1 block of trials was dropped and measured again"]}
    found = lines(
        [holding("test_a", **retried), holding("test_b", **retried), holding("test_c", asserted=False)]
    )
    text = " ".join(" ".join(line.text for line in found).split())
    assert text.count("warning: 1 block of trials was dropped and measured again (A, B)") == 1
    assert "(not asserted)" in text
