"""`git bisect`, in a worktree of its own, so that the user's checkout is left alone."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeAlias

from pytest_mqtls.system import git

Mark: TypeAlias = Literal["good", "bad", "skip"]


class Bisection:
    def __init__(self, worktree: Path) -> None:
        self._worktree = worktree
        self._skipped: set[str] = set()

    def suspects(self) -> list[str]:
        """The commits that may still be the first bad one. The last is known to be bad."""
        ends = ("refs/bisect/bad", "--not", "--glob=refs/bisect/good-*")
        return git.run(self._worktree, "rev-list", "--topo-order", "--reverse", *ends).split()

    def next(self) -> str | None:
        """None once no commit is left whose test could tell more."""
        if self._skipped.issuperset(self.suspects()[:-1]):
            return None
        return git.run(self._worktree, "rev-parse", "BISECT_HEAD")

    def mark(self, commit: str, mark: Mark) -> None:
        if mark == "skip":
            self._skipped.add(commit)
        git.ask(self._worktree, "bisect", mark, commit)  # git says no when only skipped commits are left


@contextmanager
def bisection(repository: Path, worktree: Path, good: str, bad: str) -> Iterator[Bisection]:
    """Nothing is checked out, so none of the user's hooks runs. Each gate unpacks its own commits."""
    _remove(repository, worktree)  # a killed search has left it
    try:
        git.run(repository, "worktree", "add", "--force", "--detach", "--no-checkout", str(worktree), bad)
        git.run(worktree, "bisect", "start", "--no-checkout", bad, good, "--")
        yield Bisection(worktree)
    finally:
        _remove(repository, worktree)


def _remove(repository: Path, worktree: Path) -> None:
    with suppress(git.GitFailed):  # there is none
        git.run(repository, "worktree", "remove", "--force", "--force", str(worktree))
    shutil.rmtree(worktree, ignore_errors=True)
