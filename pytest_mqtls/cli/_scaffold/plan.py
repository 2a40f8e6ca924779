"""The files to write, and the writing, which replaces none."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pytest_mqtls.errors import BadInput, cannot_write
from pytest_mqtls.system import git


@dataclass
class Plan:
    """Paths start in the project."""

    project: Path
    files: dict[Path, bytes] = field(default_factory=dict)
    copies: dict[Path, Path] = field(default_factory=dict)
    """Whole folders, each with its source."""
    kept: list[Path] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str | Path, text: str) -> None:
        self.files[Path(name)] = text.encode()

    def carry_out(self) -> Iterator[tuple[str, Path]]:
        """Yields what became of each path."""
        for name in (*self.files, *self.copies, *self.ignored):
            for folder in (self.project / parent for parent in name.parents):
                if os.path.lexists(folder) and not folder.is_dir():
                    raise BadInput(f"{folder} is in the way of {name}; move it. Nothing was written")
        yield from (("kept", name) for name in self.kept)
        try:
            for name, source in self.copies.items():
                _copy(source, self.project / name)
                yield "wrote", name
            for name, content in self.files.items():
                yield ("wrote" if _create(self.project / name, content) else "kept"), name
            for name in self.ignored:
                if self._ignore(name):
                    yield "git-ignored", name
        except OSError as error:
            raise cannot_write(self.project / name, error) from None

    def _ignore(self, name: Path) -> bool:
        file, line = self.project / name.with_name(".gitignore"), f"/{name.name}".encode()
        old = file.read_bytes() if file.exists() else b""
        # Only the repository's own rules count: the user's global ones do not reach other clones.
        try:
            elsewhere = git.ask(self.project, "-c", "core.excludesFile=", "check-ignore", "--", str(name))
        except git.GitFailed:  # as behind a symbolic link; a second rule does no harm
            elsewhere = None
        if elsewhere or line in old.splitlines():
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as stream:
            stream.write((b"\n" if old and not old.endswith(b"\n") else b"") + line + b"\n")
        return True


def _create(file: Path, content: bytes) -> bool:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as stream:
            stream.write(content)
    except FileExistsError:
        return False
    except OSError:
        file.unlink(missing_ok=True)  # or the next try would keep half a file
        raise
    return True


def _copy(source: Path, target: Path) -> None:
    """Moved into place when whole. The source's modes stay behind, since an install may be read-only."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        for file in source.rglob("*"):
            relative = file.relative_to(source)
            if file.is_file() and not any(part.startswith(".") for part in relative.parts):
                _create(draft / relative, file.read_bytes())
        draft.rename(target)
