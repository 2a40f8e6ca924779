import subprocess
from pathlib import Path

import pytest

from pytest_mqtls.resources import bundled
from tests.support.virtual import SANITIZERS


@pytest.fixture(scope="session")
def harness(tmp_path_factory):
    """Calls harness.c, built with the sanitizers, and returns the finished process."""
    core = bundled("firmware") / "core"
    executable = tmp_path_factory.mktemp("harness") / "harness"
    units = [Path(__file__).with_name("harness.c")]
    units += [core / f"{name}.c" for name in ("console", "crc", "failure", "job", "publisher")]
    unused_dropped = ["-ffunction-sections", "-Wl,--gc-sections"]
    subprocess.run(["gcc", *SANITIZERS, *unused_dropped, "-I", core, *units, "-o", executable], check=True)

    def call(*arguments, given=b""):
        argv = [executable, *map(str, arguments)]
        ended = subprocess.run(
            argv, input=given, capture_output=True, timeout=60, env={"ASAN_OPTIONS": "detect_leaks=0"}
        )
        assert ended.returncode == 0, ended.stderr.decode()
        return ended

    return call
