"""One run holds a test for each outcome. The cases below read what pytest made of them."""

import pytest

from tests.support.projects import Project

TESTS = """
PLAIN = Scenario("odp")
TLS = replace(PLAIN, tls="ecdhe-rsa")

@pytest.fixture
def slowdown(rig):
    return rig.ratio("connect_time", TLS, PLAIN)

@pytest.mark.claim("X1")
def test_holds(slowdown):
    assert slowdown.greater_than(2)

def test_refuted(slowdown):
    assert slowdown.less_than(2)

@pytest.mark.claim("X2", refuted_on={"virtual": "a handshake takes time"})
def test_known_refuted(slowdown):
    assert slowdown.less_than(2)

@pytest.mark.claim("X3", refuted_on={"virtual": "outdated"})
def test_wrongly_marked(slowdown):
    assert slowdown.greater_than(2)

@pytest.mark.claim("X4", refuted_on={"esp8266": "on a board"})
def test_refuted_on_another_rig(slowdown):
    assert slowdown.less_than(2)

@pytest.mark.claim("X5", refuted_on={"virtual": "no excuse for a slip"})
def test_slip_in_a_known_refuted(slowdown):
    assert 1 == 2

@pytest.mark.claim("X6", decides=False)
def test_only_shown(slowdown):
    assert slowdown.less_than(2)

def test_inconclusive(rig):
    assert rig.ratio("awake_time", PLAIN, replace(PLAIN, label="twin")).equivalent(0.001)

def test_forgot_to_assert(slowdown):
    slowdown.greater_than(2)

@pytest.mark.claim("X7")
def test_measured_nothing(slowdown):
    pass

@pytest.mark.xfail
def test_fault_under_xfail(rig):
    raise RigFault("the port is gone")

def test_missing_part(rig):
    from pytest_mqtls.errors import MissingPart
    raise MissingPart("the rig has no meter")

@pytest.mark.gate
def test_gate_with_no_base(rig):
    assert rig.metric("awake_time", PLAIN).not_regressed(0.1)

@pytest.mark.gate
def test_inconclusive_gate(rig):
    assert rig.ratio("awake_time", PLAIN, replace(PLAIN, label="twin")).equivalent(0.001)

def test_misspelt(rig):
    assert rig.metric("eficiency", PLAIN).greater_than(1)

def test_refuted_behind_a_skip(rig, slowdown):
    unsure = rig.ratio("awake_time", PLAIN, replace(PLAIN, label="twin")).equivalent(0.001)
    refuted = slowdown.less_than(2)
    assert unsure
    assert refuted

@pytest.fixture(scope="module")
def figures(rig):
    return rig.measure(PLAIN)

@pytest.mark.claim("X8")
@pytest.mark.parametrize("use", [1, 2])
def test_shared_fixture(figures, use):
    assert figures["delivered"].value == 1

@pytest.fixture
def measures_afterwards(slowdown):
    yield
    assert slowdown.greater_than(2)

def test_teardown(measures_afterwards):
    pass

@pytest.mark.claim("X9")
def test_nothing_after_a_teardown(rig):
    pass

def test_asks_as_it_runs(request):
    request.getfixturevalue("rig").metric("awake_time", PLAIN).less_than(1)

def test_by_hand(esp8266, broker, netem, power_meter):
    with netem.impair(Conditions(loss=0.3)) as counts:
        cycles = esp8266.run(PLAIN, 30, seed=1)
    assert 0 < counts.up_dropped < counts.up_packets
    assert 0 < len(broker.received([cycle.id for cycle in cycles])) < 30
    assert 0.5 < power_meter.energy_j(cycles[0].start_s, cycles[0].end_s) < 2.3
    assert power_meter.accuracy.modelled
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("outcomes"), TESTS).pytest("-v", "--mqtls-trials=30")


def test_what_pytest_shows(result):
    expected = {
        "test_holds": "PASSED",
        "test_refuted": "FAILED",
        "test_known_refuted": "XFAIL",
        "test_wrongly_marked": "FAILED",
        "test_refuted_on_another_rig": "FAILED",
        "test_slip_in_a_known_refuted": "FAILED",
        "test_only_shown": "XFAIL",
        "test_inconclusive": "INCONCLUSIVE",
        "test_forgot_to_assert": "FAILED",
        "test_measured_nothing": "FAILED",
        "test_fault_under_xfail": "RIG FAULT",
        "test_missing_part": "SKIPPED",
        "test_gate_with_no_base": "SKIPPED",
        "test_misspelt": "FAILED",
        "test_refuted_behind_a_skip": "FAILED",
        "test_shared_fixture[2]": "PASSED",
        "test_teardown": "PASSED",
        "test_nothing_after_a_teardown": "FAILED",
        "test_asks_as_it_runs": "FAILED",
        "test_by_hand": "PASSED",
    }
    assert {test: result.word(test) for test in expected} == expected
    assert result.code == 1
    assert "2 inconclusive, 1 rig fault" in result.output.splitlines()[-1]
    for said in (
        "energy and time are modelled",
        "expected rig time",
        "refuted: connect_time(ecdhe-rsa) / connect_time(plain) < 2, for odp qos0 40B",
        "as published: connect_time(odp plain qos0 40B) = ",
        "a verdict was never asserted",
        "did you mean 'efficiency'",
        "rig fault: the port is gone",
        "pass --mqtls-against origin/main",
    ):
        assert said in result.output


@pytest.mark.parametrize(("option", "ci"), [("-q", ""), ("-q", "true"), ("-vv", "")])
def test_a_refutation_is_not_buried_under_the_calls_of_its_assert(tmp_path, option, ci):
    """On CI and under -vv, pytest's short summary repeats the whole message of the assert."""
    result = Project(tmp_path, TESTS).pytest(
        "test_claims.py::test_refuted", "--mqtls-trials=30", option, CI=ci
    )
    message = result.junit("test_refuted").find("failure").get("message")
    for shown in (result.output, message):
        assert "assert <refuted: connect_time(ecdhe-rsa) / connect_time(plain) < 2" in shown
        assert "+  where" not in shown


def test_what_is_stored(result):
    summary = result.summary
    first = summary["verdicts"][0]
    assert (summary["format"], summary["rig"], summary["seed"]) == (1, "virtual", 0)
    assert summary["rig_seconds"] == pytest.approx(10 * summary["trials"], rel=0.02)
    assert summary["trials"] == len((result.folder / "trials.jsonl").read_text().splitlines()) == 150
    assert (first["test"], first["claim"], first["outcome"]) == ("test_claims.py::test_holds", "X1", "holds")
    assert 2 < first["low"] <= first["value"] <= first["high"]
    assert first["modelled"]
    assert "| X1 | holds |" in (result.folder / "summary.md").read_text()
    assert {"serial.log", "broker.log"} <= {log.name for log in (result.folder / "logs").iterdir()}

    figures = {one.get("name"): one.get("value") for one in result.junit("test_holds").iter("property")}
    assert float(figures["mqtls.value"]) == first["value"]
    assert "trials per arm" in result.junit("test_inconclusive").find("skipped").get("message")


@pytest.mark.parametrize(
    ("tests", "options", "code"),
    [
        ("holds known_refuted only_shown inconclusive missing_part gate_with_no_base", [], 0),
        ("inconclusive", ["--mqtls-inconclusive=fail"], 1),
        ("inconclusive_gate", [], 1),
        ("inconclusive_gate", ["--mqtls-inconclusive=pass"], 0),
        ("missing_part", ["--mqtls-strict"], 1),
        ("fault_under_xfail", [], 3),
    ],
)
def test_the_exit_code(tmp_path, tests, options, code):
    chosen = [f"test_claims.py::test_{name}" for name in tests.split()]
    assert Project(tmp_path, TESTS).pytest(*chosen, "--mqtls-trials=6", *options).code == code


def test_a_claim_may_measure_in_subtests(tmp_path):
    tests = """
    @pytest.mark.claim("X1")
    def test_it(rig, subtests):
        for bound in (5, 6):
            with subtests.test(bound=bound):
                assert rig.metric("awake_time", Scenario("odp")).less_than(bound)
    """
    result = Project(tmp_path, tests).pytest("--mqtls-trials=6")
    assert (result.code, len(result.summary["verdicts"])) == (0, 2)
