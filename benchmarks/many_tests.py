"""Does a run's time grow no faster than its number of tests, when they all share one workload?"""

import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support.projects import Project

TESTS = """
@pytest.mark.parametrize("number", range({count}))
def test_it(rig, number):
    assert rig.metric("awake_time", Scenario("odp")).less_than(9 + number)
"""


def cpu_s(count):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder:
        result = Project(folder, TESTS.format(count=count)).python("-m", "pytest", "-q")
    assert result.code == 0, result.output
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    cpu_s(1)  # builds the firmware
    few_s, many_s = cpu_s(200), cpu_s(2000)
    print(
        f"200 tests: {few_s:.1f} s of CPU; 2,000 tests: {many_s:.1f} s, or {many_s / few_s:.1f} times as long"
    )
    sys.exit("missed: at most 12 times" if many_s > 12 * few_s else 0)
