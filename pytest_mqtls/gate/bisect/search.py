"""The search: what is wrong at the bad commit, where that began, and whether the parent bears it out."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_mqtls.errors import BadInput, RigFault, faults_of_the_host
from pytest_mqtls.gate.base_build import commit_of
from pytest_mqtls.gate.bisect.steps import Pytest, Step, Symptom
from pytest_mqtls.gate.bisect.worktree import Bisection, Mark, bisection
from pytest_mqtls.resources import cache_dir
from pytest_mqtls.system import git

_FAULTY_COMMITS_IN_A_ROW = 2


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str

    def __str__(self) -> str:
        return f"{self.id[:12]} {self.subject}"


@dataclass(frozen=True)
class Found:
    suspects: Sequence[Commit]
    """Oldest first. There are several if those that could tell them apart were skipped."""
    evidence: Step
    symptoms: set[Symptom]
    """What the evidence shows of the last suspect."""
    doubt: str = ""
    """Why no single commit is blamed."""
    unexplained: set[Symptom] = field(default_factory=set)
    """Wrong at the bad commit, and not yet at this one."""
    skipped: dict[str, str] = field(default_factory=dict)
    gates: int = 0


def first_bad(
    project: Path, good: str, bad: str, arguments: Sequence[str], say: Callable[[str], None]
) -> Found:
    if git.ask(project, "rev-parse", "--git-dir") is None:
        raise BadInput(f"{project.absolute()} is not in a git repository, so it has no commits to search")
    good_id, bad_id = commit_of(good, project), commit_of(bad, project)
    fork = git.ask(project, "merge-base", good_id, bad_id)
    if fork is None:
        raise BadInput(f"{good} and {bad} have no history in common; in a shallow clone, fetch all of it")
    if fork == bad_id:
        raise BadInput(f"no commit lies after {good} and up to {bad}: name the good, older commit first")
    if fork != good_id:
        say(f"{good} is no ancestor of {bad}, so the search starts where they part, at {fork[:12]}")
    if git.run(project, "status", "--porcelain", "--untracked-files=no"):
        say("the tests are those of your checkout, but its uncommitted changes to the firmware are left out")
    with _workplace(project) as folder:
        search = _Search(project, fork, Pytest(arguments, folder / "runs"), say)
        with bisection(project, folder / "worktree", fork, bad_id) as commits:
            return search.run(commits)


@contextmanager
def _workplace(project: Path) -> Iterator[Path]:
    """It lies outside the checkout, and keeps the runs of a project's latest search."""
    folder = cache_dir() / "bisect" / hashlib.sha256(bytes(project.resolve())).hexdigest()[:12]
    with faults_of_the_host():
        folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise BadInput(f"another mqtls bisect is searching {project}; wait for it to end") from None
    with held:
        shutil.rmtree(folder / "runs", ignore_errors=True)
        yield folder


@dataclass
class _Search:
    project: Path
    good: str
    pytest: Pytest
    say: Callable[[str], None]
    _wanted: set[Symptom] = field(default_factory=set)
    _steps: dict[str, Step] = field(default_factory=dict)
    _skipped: dict[str, str] = field(default_factory=dict)

    def run(self, commits: Bisection) -> Found:
        self._find_symptoms(commits.suspects())
        faulty = 0
        while commit := commits.next():
            # A commit on a branch that left before the good one lacks the gains that came in between.
            base = git.run(self.project, "merge-base", self.good, commit)
            step = self._steps[commit] = self._gate(commit, base)
            mark = self._mark(step)
            if mark == "skip":
                self._skipped[commit] = step.why_undecided
            commits.mark(commit, mark)
            self._report(commit, f"skipped ({step.why_undecided})" if mark == "skip" else mark)
            faulty = faulty + 1 if step.rig_fault else 0
            if faulty == _FAULTY_COMMITS_IN_A_ROW:
                raise self._broken_rig(step, commits.suspects())
        found = self._conclude(commits.suspects())
        return replace(found, skipped=self._skipped, gates=self.pytest.count)

    def _find_symptoms(self, suspects: Sequence[str]) -> None:
        """Later steps look for these alone, so that a fault which came and went misleads nobody."""
        bad, good = suspects[-1], self.good[:12]
        self.say(f"searching {len(suspects)} commits, in about {(len(suspects) - 1).bit_length() + 2} gates")
        step = self._steps[bad] = self._gate(bad, self.good)
        if step.rig_fault:
            raise RigFault(step.rig_fault)
        self._wanted = step.with_outcome("regressed") | step.failures or step.with_outcome("refuted")
        if self._wanted:
            return self._report(bad, "bad")
        for message in step.stopped_by("base").values():
            raise BadInput(f"the good commit, {good}, cannot be measured; name another one. {message}")
        for message in step.stopped_by("build").values():
            raise BadInput(f"the bad commit, {bad[:12]}, does not build; name one that does. {message}")
        held = step.verdicts and set(step.verdicts) == step.with_outcome("holds") and not step.undecided
        why = "every verdict holds" if held else step.why_undecided
        raise BadInput(
            f"{bad[:12]} shows no regression against {good} ({why}), so there is nothing to search for. "
            f"The run is in {step.folder}"
        )

    def _conclude(self, suspects: Sequence[str]) -> Found:
        culprit, named = suspects[-1], [self._commit(commit) for commit in suspects]
        seen = self._steps[culprit]
        symptoms = seen.red & self._wanted
        if len(suspects) > 1:
            for commit in suspects[:-1]:
                if self._steps[commit].rig_fault:
                    raise self._broken_rig(self._steps[commit], suspects)
            return Found(named, seen, symptoms, "the commits that could tell them apart were skipped")

        parent = git.run(self.project, "rev-parse", f"{culprit}^")
        relative = symptoms & seen.with_outcome("regressed")
        # A crash or a broken bound is no comparison, so it is borne out by a parent that is free of it.
        check = self._gate(culprit if relative else parent, parent)
        if check.rig_fault:
            raise self._broken_rig(check, suspects)
        confirmed = check.red & self._wanted if relative else set(filter(check.is_free_of, symptoms))
        self._report(culprit, f"{'confirmed' if confirmed else 'not confirmed'} against its parent")
        if confirmed:
            unexplained = self._wanted - symptoms - confirmed
            return Found(named, check if relative else seen, confirmed, unexplained=unexplained)
        if relative and all(map(check.is_free_of, relative)):
            doubt = "it holds against its parent, so the regression built up over several commits"
        elif not relative and check.red & symptoms:
            doubt = "its parent fails in the same way, so name an older commit as the good one"
        else:
            doubt = f"it could not be confirmed against its parent ({check.why_undecided})"
        return Found(named, seen, symptoms, doubt)

    def _gate(self, commit: str, base: str) -> Step:
        tests = {symptom.test for symptom in self._wanted}
        step = self.pytest.run(commit, base, tests)
        if step.rig_fault:
            self._report(commit, f"trying again ({step.why_undecided})")
            step = self.pytest.run(commit, base, tests)
        return step

    def _mark(self, step: Step) -> Mark:
        if step.rig_fault:
            return "skip"
        if step.red & self._wanted:
            return "bad"
        return "good" if all(map(step.is_free_of, self._wanted)) else "skip"

    def _broken_rig(self, step: Step, suspects: Sequence[str]) -> RigFault:
        cleared = [commit for commit, one in self._steps.items() if self._mark(one) == "good"]
        good = next(
            (one for one in cleared[::-1] if git.is_ancestor(self.project, one, suspects[0])), self.good
        )
        return RigFault(
            f"{step.rig_fault}\nOnce the rig works, search on from {good[:12]} to {suspects[-1][:12]}"
        )

    def _commit(self, commit: str) -> Commit:
        subject = git.run(self.project, "log", "-1", "--no-show-signature", "--format=%s", commit)
        return Commit(commit, "".join(char if char.isprintable() else " " for char in subject))

    def _report(self, commit: str, result: str) -> None:
        self.say(f"gate {self.pytest.count}: {self._commit(commit)}: {result}")
