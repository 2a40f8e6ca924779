"""The search, on real git histories. Each commit holds a file that says what its gate would find."""

import json
import subprocess

import pytest

from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.gate.bisect.search import first_bad
from pytest_mqtls.gate.bisect.steps import Pytest, Step, Symptom
from tests.support.projects import Project

ENERGY, BYTES = Symptom("test_energy", "energy"), Symptom("test_bytes", "bytes")


def history(folder, *states):
    """Commit n has the tag n and the subject "commit n". A state may name its `parents`."""
    project = Project(folder)
    project.git("init", "-q", "-b", "main")
    script = ""
    for number, state in enumerate(states):
        subject, content = f"commit {number}", json.dumps(state)
        script += f"commit refs/tags/{number}\nmark :{number + 1}\n"
        script += f"committer t <t@example.invalid> {number} +0000\n"
        script += f"data {len(subject)}\n{subject}\n"
        for word, parent in zip(("from", "merge"), state.get("parents", [number - 1][:number]), strict=False):
            script += f"{word} :{parent + 1}\n"
        script += f"M 644 inline state\ndata {len(content)}\n{content}\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=script, text=True, cwd=folder, check=True)
    project.git("reset", "-q", "--hard", str(len(states) - 1))
    return project


@pytest.fixture
def search(tmp_path, monkeypatch):
    def run(*states, good="0", faults=()):
        """`faults` are the numbers of the gates at which the rig breaks."""
        project = history(tmp_path, *states)

        def gate(self, commit, base, tests=()):
            self.count += 1
            new, old = (json.loads(project.git("show", f"{one}:state")) for one in (commit, base))
            if self.count in faults or new.get("faulty"):
                return Step(tmp_path, {ENERGY: {"outcome": "regressed"}}, rig_fault="the meter is gone")
            if cause := new.get("stops") or ("base" if old.get("stops") else ""):
                return Step(tmp_path, {}, [{"test": ENERGY.test, "message": "it stopped", "cause": cause}])
            ratios = {one: new.get(one.figure, 1) / old.get(one.figure, 1) for one in (ENERGY, BYTES)}
            outcomes = {one: "regressed" if ratio > 1.05 else "holds" for one, ratio in ratios.items()}
            return Step(tmp_path, {one: {"outcome": new.get("says", word)} for one, word in outcomes.items()})

        monkeypatch.setattr(Pytest, "run", gate)
        try:
            return first_bad(tmp_path, good, "HEAD", [], lambda text: None)
        finally:
            assert len(project.git("worktree", "list").splitlines()) == 1

    return run


def named(found):
    return [int(commit.subject.split()[1]) for commit in found.suspects]


GOOD, BAD = {}, {"energy": 1.2}


@pytest.mark.parametrize("culprit", [1, 17, 32])
def test_a_culprit_among_32_commits_takes_seven_gates(search, culprit):
    found = search(*[GOOD] * culprit, *[BAD] * (33 - culprit))
    assert (named(found), found.doubt, found.symptoms, found.gates) == ([culprit], "", {ENERGY}, 7)


@pytest.mark.parametrize(
    "unknown", [{"stops": "build"}, {"stops": "firmware"}, {"says": "inconclusive"}, {"faulty": True}]
)
@pytest.mark.parametrize(
    ("before", "after", "culprit"), [([GOOD] * 3, [GOOD, BAD], 5), ([GOOD, BAD, BAD], [BAD] * 2, 1)]
)
def test_a_commit_with_no_verdict_is_neither_good_nor_bad(search, unknown, before, after, culprit):
    found = search(*before, unknown, *after, BAD)
    assert (named(found), found.doubt, len(found.skipped)) == ([culprit], "", 1)


def test_commits_that_a_skipped_one_hides_are_all_named(search):
    found = search(GOOD, GOOD, {"stops": "build"}, {"says": "inconclusive"}, BAD, BAD)
    assert (named(found), sorted(found.skipped.values())) == (
        [2, 3, 4],
        ["inconclusive", "it does not build"],
    )
    assert "skipped" in found.doubt


def test_a_passing_rig_fault_costs_one_gate(search):
    found = search(*[GOOD] * 5, *[BAD] * 4, faults=[2])
    assert (named(found), found.skipped, found.gates) == ([5], {}, 6)


def test_a_broken_rig_ends_the_search_and_says_how_far_it_got(search, tmp_path):
    with pytest.raises(RigFault, match="the meter is gone") as fault:
        search(*[GOOD] * 13, *[BAD] * 4, faults=range(3, 99))
    assert f"from {Project(tmp_path).git('rev-parse', '--short=12', '8')} to" in str(fault.value)


def test_a_regression_that_crept_in_is_not_blamed_on_the_last_straw(search):
    found = search(*({"energy": 1.02**number} for number in range(6)))
    assert (named(found), "built up over several commits" in found.doubt) == ([3], True)


def test_another_regression_that_came_and_went_misleads_nobody(search):
    assert named(search(GOOD, *[{"bytes": 2}] * 5, GOOD, BAD)) == [7]


def test_a_later_regression_of_another_metric_is_left_unexplained(search):
    found = search(GOOD, GOOD, BAD, BAD, BAD | {"bytes": 2})
    assert (named(found), found.symptoms, found.unexplained) == ([2], {ENERGY}, {BYTES})


def test_a_branch_that_lacks_a_gain_is_not_taken_for_bad(search):
    gain, side = {"energy": 0.5}, [{"parents": [0]}, GOOD, GOOD, BAD, BAD]
    found = search(GOOD, gain, *side, {"energy": 0.6, "parents": [1, 6]}, good="1")
    assert (named(found), found.doubt) == ([5], "")


def test_a_crash_is_found_unless_the_good_commit_has_it_too(search, tmp_path):
    crash = {"stops": "firmware"}
    found = search(GOOD, GOOD, crash, crash)
    assert (named(found), found.doubt) == ([2], "")
    assert "fails in the same way" in first_bad(tmp_path, "2", "3", [], lambda text: None).doubt


@pytest.mark.parametrize(
    ("states", "good", "message"),
    [
        ([GOOD, GOOD], "0", "every verdict holds"),
        ([GOOD, {"says": "inconclusive"}], "0", r"no regression against \w+ \(inconclusive\)"),
        ([GOOD, {"stops": "build"}], "0", "the bad commit, .* does not build"),
        ([{"stops": "build"}, BAD], "0", "the good commit, .* cannot be measured"),
        ([GOOD, BAD], "1", "name the good, older commit first"),
        ([GOOD, BAD], "v9", "no folder, image or git revision"),
    ],
)
def test_a_range_with_nothing_to_find_is_refused(search, states, good, message):
    with pytest.raises(BadInput, match=message):
        search(*states, good=good)
