"""Tests that would pass whatever was measured, and headlines above them."""

import pytest

from tests.support.firmware_changes import pause
from tests.support.projects import Project

TESTS = """
from pytest_mqtls import all_of

PLAIN = Scenario("odp")

def regressed(rig):
    return rig.metric("awake_time", PLAIN).not_regressed()

def holding(rig):
    return rig.metric("awake_time", PLAIN).less_than(9)

def check_all(verdicts):
    assert (verdict for verdict in verdicts)

def test_slip_outcome_for_true(rig):
    assert holding(rig).outcome

def test_slip_outcomes_for_true(rig):
    assert all(verdict.outcome for verdict in [holding(rig)])

def test_slip_regression_printed(rig):
    print(regressed(rig).outcome)

def test_slip_regression_in_all_of_printed(rig):
    print(all_of(all_of(regressed(rig)), holding(rig)).outcome)

def test_slip_compared_with_no_outcome(rig):
    assert regressed(rig).outcome != "failed"

def test_slip_generator(rig):
    assert (rig.metric(name, PLAIN).less_than(0) for name in ["awake_time"])

def test_slip_generator_in_a_helper(rig):
    check_all(rig.metric(name, PLAIN).less_than(0) for name in ["awake_time"])

def test_slip_list_of_comparisons(rig):
    assert [verdict.outcome == "holds" for verdict in [regressed(rig)]]

def test_slip_or_message(rig):
    assert regressed(rig) or "it regressed"

def test_slip_verdict_as_the_message(rig):
    assert holding(rig), rig.metric("awake_time", PLAIN).not_regressed()

def test_slip_quantity_unused(rig):
    rig.metric("awake_time", PLAIN)
    assert holding(rig)

def test_slip_formula_unused(rig):
    assert rig.metric("awake_time", PLAIN) * 2 is not None

def test_slip_skip_after_a_regression(rig):
    print(regressed(rig).outcome)
    pytest.skip("later")

def test_fine_read_only(rig):
    print(f"{holding(rig).outcome}")

def test_fine_compared(rig):
    assert regressed(rig).outcome in {"regressed"}

def test_fine_caught(rig):
    with pytest.raises(AssertionError):
        assert regressed(rig)

def test_fine_cycles_are_not_empty(esp8266):
    assert [cycle.id for cycle in esp8266.run(PLAIN, 1, 0)]

def test_fine_data_are_not_empty(rig):
    assert holding(rig)
    trials = rig.measure(PLAIN).trials
    assert [trial.firmware for trial in trials]
    assert [*trials]

def test_fine_either_quantity(rig):
    awake, join = rig.metric("awake_time", PLAIN), rig.metric("join_time", PLAIN)
    assert awake.less_than(9) or join.less_than(9)

def test_fine_one_of_a_table(rig):
    by_name = {name: rig.metric(name, PLAIN) for name in ("awake_time", "join_time")}
    assert by_name["join_time"].less_than(9)

@pytest.fixture
def quantities(rig):
    return [rig.metric(name, PLAIN) for name in ("awake_time", "join_time")]

def test_fine_one_of_a_fixtures_quantities(quantities):
    assert quantities[0].less_than(9)
"""
SLIPS = {
    "outcome_for_true": "every word is true",
    "outcomes_for_true": "every word is true",
    "regression_printed": "neither asserted nor compared",
    "regression_in_all_of_printed": "neither asserted nor compared",
    "compared_with_no_outcome": "neither asserted nor compared",
    "generator": "a generator is true",
    "generator_in_a_helper": "a generator is true",
    "list_of_comparisons": "a collection is true",
    "or_message": "cannot fail",
    "verdict_as_the_message": "only the assert's message",
    "quantity_unused": "was never used",
    "formula_unused": "was never used",
    "skip_after_a_regression": "and besides, skipped",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("slips"), TESTS).with_firmware()
    project.commit()
    pause(project)
    return project


def test_each_slip_fails_and_is_named(project):
    result = project.pytest("--mqtls-against=HEAD", "--mqtls-trials=12", "-k", "test_slip_")
    for name, words in SLIPS.items():
        failure = result.junit(f"test_slip_{name}").find("failure")
        assert failure is not None, name
        assert words in failure.text, name


def test_other_uses_pass_but_no_headline_says_passed_above_a_regression(project):
    result = project.pytest("--mqtls-against=HEAD", "--mqtls-trials=12", "-k", "test_fine_")
    assert result.code == 0, result.output
    markdown = (result.folder / "summary.md").read_text()
    assert "regressed, though no test failed" in markdown.splitlines()[0]
    assert "not asserted" in markdown
    assert [verdict["asserted"] for verdict in result.summary["verdicts"]] == [False, *[True] * 6]


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ('rig.metric("awake_time", Scenario("odp")).not_regressed()', []),
        ('rig.metric("awake_time", Scenario("odp")).less_than(9)', ["--mqtls-budget=1s"]),
        (
            'rig.ratio("throughput", *(Scenario("odp", qos=q, loss=1) for q in (0, 1))).less_than(2)',
            ["--mqtls-trials=6"],
        ),
    ],
)
def test_a_run_that_decided_nothing_says_no_verdict(tmp_path, body, arguments):
    result = Project(tmp_path, f"def test_it(rig):\n    assert {body}").pytest(*arguments)
    assert result.code == 0, result.output
    assert "No verdict" in result.output
    assert "No verdict" in (result.folder / "summary.md").read_text().splitlines()[0]
    assert "<title>No verdict" in (result.folder / "report.html").read_text()


def test_total_loss_is_said_in_the_header_and_in_the_verdict(tmp_path):
    tests = """
    def test_it(rig, loss):
        assert rig.metric("energy_per_wake", Scenario("odp", loss=loss)).less_than(5)

    @pytest.mark.skip(reason="flaky")
    def test_left_out(rig):
        pass
    """
    result = Project(tmp_path, tests).pytest("--loss=1", "--mqtls-trials=6")
    assert result.code == 0
    assert "100% loss: nothing connected" in result.output.partition("test_claims.py")[0]
    assert "100% loss: nothing connected" in result.summary["verdicts"][0]["warnings"]
    assert "passed (1 test skipped)" in (result.folder / "summary.md").read_text().splitlines()[0]
