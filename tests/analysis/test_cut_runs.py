import pytest

from pytest_mqtls import Scenario
from tests.analysis.commands import document, mqtls, refusal
from tests.report.runs import cycles, store


@pytest.fixture
def run(tmp_path):
    return store(tmp_path, cycles(Scenario("odp"), 10))


def rewrite(run, change):
    file = run / "trials.jsonl"
    file.write_bytes(change(file.read_bytes()))


@pytest.mark.parametrize(
    "command", ["analyze RUN", "compare RUN RUN", "battery RUN --capacity 9", "report RUN"]
)
def test_every_command_says_that_the_last_trial_was_cut(run, command):
    rewrite(run, lambda lines: lines[:-40])
    result = mqtls(*(run if word == "RUN" else word for word in command.split()))
    assert result.exit_code == 0
    assert "trials.jsonl was cut short" in result.output


@pytest.mark.parametrize(
    ("change", "trials", "cut"),
    [
        (lambda lines: lines[:-40], 9, True),
        (lambda lines: lines[:-40] + b"\n", 9, True),
        (lambda lines: lines + b"\0" * 300, 10, True),
        (lambda lines: lines[:-1], 10, False),
    ],
)
def test_every_whole_trial_is_read(run, change, trials, cut):
    rewrite(run, change)
    found = document("analyze", run)
    assert (found["trials"], bool(found["warnings"])) == (trials, cut)


def test_a_cut_line_before_the_last_is_damage(run):
    rewrite(run, lambda lines: lines[:-40] + b"\n" + lines)
    assert "line 10, is cut short" in refusal("analyze", run)
