import shlex
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_mqtls.cli import main
from pytest_mqtls.resources import bundled
from pytest_mqtls.store.ledger import read_trials
from tests.support.bench import runs
from tests.support.bench.bench import open_bench
from tests.support.projects import Project, Result

# What the emulated ROM boots is a Linux program behind its length and checksum.
PACK = """\
import struct, sys, zlib
program = open(sys.argv[1], "rb").read()
open(sys.argv[2], "wb").write(struct.pack("<8sII", b"EMULATE1", len(program), zlib.crc32(program)) + program)
"""
BUILD = f"""\
set -e
image=$1; shift
gcc -s -w -Iinclude -DNETWORK=\\"$MQTLS_WIFI_SSID\\" "$@" sensor.c -o program
{shlex.quote(sys.executable)} -SI pack.py program $image
"""
PREAMBLE = """\
from dataclasses import replace
import pytest
from pytest_mqtls import Product

def sensor(flags="", image="sensor.bin", **more):
    return Product(build=f"sh build.sh {image} {flags}", image=image, **{"topic": "home/+/state", **more})
"""


class Sensor(Project):
    """A user's repository, with `sensor.c` as its firmware, beside a bench."""

    forks = False

    def __init__(self, folder, bench):
        super().__init__(folder)
        self.bench = bench
        for source in (Path(__file__).with_name("sensor.c"), bundled("firmware") / "sketch/mqtls_report.h"):
            shutil.copy(source, self.folder)
        self.write("build.sh", BUILD).write("pack.py", PACK)
        with bench.namespace.entered():
            main(
                ["certs", f"--rig={bench.rig}", f"--header={folder}/include/mqtls_broker.h"],
                standalone_mode=False,
            )

    @property
    def password(self):
        return (self.folder / "include/mqtls_broker.h").read_text().split('PASSWORD "')[1].split('"')[0]

    def tests(self, text):
        return self.write("test_sensor.py", PREAMBLE + dedent(text))

    def python(self, *argv, **env):
        command = self.bench.command("env", "-u", "PYTEST_XDIST_WORKER", "COLUMNS=200", sys.executable, *argv)
        return Result(*runs.finished(command, cwd=self.folder), self.folder / "out")

    def pytest(self, *arguments):
        return super().pytest("-v", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", *arguments)

    def trials(self):
        return read_trials(self.folder / "out")


@pytest.fixture
def sensor(tmp_path, request):
    """A test may give it the bench's model as a parameter."""
    with open_bench(tmp_path, model=getattr(request, "param", None)) as bench, bench.linux_radio():
        yield Sensor(tmp_path / "project", bench)
