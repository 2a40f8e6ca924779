"""Scratch projects, in which real pytest runs with the installed plugin."""

import json
import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from pytest_mqtls.resources import bundled
from tests.support.forked import run_module

IMPORTS = """from dataclasses import replace
import pytest
from pytest_mqtls import Conditions, RigFault, Scenario
"""
LIMIT_S = 600


@dataclass
class Result:
    code: int
    output: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def word(self, test):
        """What `pytest -v` printed for the test."""
        [line] = [line for line in self.output.splitlines() if f"::{test} " in line and "%]" in line]
        return line.partition(f"::{test} ")[2].partition("  ")[0].partition(" (")[0].partition(" [")[0]

    def junit(self, test):
        [case] = ET.parse(self.folder.parent / "junit.xml").findall(f".//testcase[@name='{test}']")
        return case


class Project:
    forks = True
    """False in a subclass that starts Python in its own way."""

    def __init__(self, folder, tests=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        (self.folder / "pytest.ini").write_text(
            "[pytest]\nconsole_output_style = progress-even-when-capture-no\n"
        )
        if tests is not None:
            (self.folder / "test_claims.py").write_text(IMPORTS + dedent(tests))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(text))
        return self

    def with_firmware(self):
        shutil.copytree(bundled("firmware"), self.folder / "firmware")
        return self

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text, f"{name} no longer holds {old!r}"
        (self.folder / name).write_text(text.replace(old, new))

    def git(self, *arguments):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, text=True).strip()

    def commit(self):
        if not (self.folder / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.write(".gitignore", "out/\nhistory/\n__pycache__/\njunit.xml\n")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "a change")
        return self.git("rev-parse", "HEAD")

    def start(self, *argv, **env):
        return subprocess.Popen(
            [sys.executable, *map(str, argv)],
            cwd=self.folder,
            env=environment(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def python(self, *argv, **env):
        with self.start(*argv, **env) as process:
            try:
                output = process.communicate(timeout=LIMIT_S)[0]
            finally:
                process.kill()
        return Result(process.returncode, output, self.folder / "out")

    def pytest(self, *arguments, **env):
        return self._module("pytest", "--mqtls-out=out", "--junitxml=junit.xml", *arguments, **env)

    def mqtls(self, *arguments, **env):
        return self._module("pytest_mqtls.cli", *arguments, **env)

    def _module(self, module, *arguments, **env):
        read_at_start = any(name.startswith(("PYTHON", "LD_")) for name in env)
        if read_at_start or not self.forks:
            return self.python("-m", module, *arguments, **env)
        code, output = run_module(module, list(map(str, arguments)), self.folder, environment(env), LIMIT_S)
        return Result(code, output, self.folder / "out")


def environment(added):
    # pytest prints more on a CI machine. A test asks for that itself, so that it ends the same everywhere.
    left_out = re.compile("PYTEST_.*|CI|BUILD_NUMBER")
    ours = {name: value for name, value in os.environ.items() if not left_out.fullmatch(name)}
    return {**ours, "COLUMNS": "200", **{name: str(value) for name, value in added.items()}}
