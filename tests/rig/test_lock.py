import subprocess
import sys

import pytest

from pytest_mqtls import RigFault
from pytest_mqtls.rig.lock import exclusive

HOLD = """
import sys
from pytest_mqtls.rig.lock import exclusive
with exclusive(sys.argv[1], "bench", 1, print):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_second_run_waits_names_the_holder_and_gets_the_rig_when_that_is_killed(tmp_path):
    (tmp_path / "by-id").symlink_to(tmp_path / "port")
    said = []
    argv = [sys.executable, "-c", HOLD, str(tmp_path / "port")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "held\n"
        with (
            pytest.raises(RigFault, match=f"still held by process {holder.pid} "),
            exclusive(str(tmp_path / "by-id"), "bench", 0.1, said.append),
        ):
            pass
        with exclusive(str(tmp_path / "port"), "bench", 30, lambda text: holder.kill()):
            assert holder.wait(5) == -9
    assert f"held by process {holder.pid} " in said[0]
