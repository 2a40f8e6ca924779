"""The default gate on real firmware changes, harmful and harmless; and on unchanged code with unpaired seeds.

python benchmarks/gate_changes.py [changes] [unpaired]

Exits 1 if a goal is missed.
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_mqtls import Scenario
from pytest_mqtls.claims.arms import Arm
from pytest_mqtls.resources import bundled
from pytest_mqtls.rig.session import Options, measuring
from pytest_mqtls.stats.formula import Operation, Term
from pytest_mqtls.stats.gate import Regression
from pytest_mqtls.stats.metrics.device import GATED, METRICS
from tests.support import firmware_changes
from tests.support.projects import Project

RUNS = 100


def gate(name, change):
    """The exit code, and the metrics that regressed."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).with_firmware()
        shutil.copy(bundled("hil_tests") / "test_gate.py", folder)
        project.commit()
        firmware_changes.apply(project, change)
        started_s = time.monotonic()
        result = project.pytest("-m", "gate", "--mqtls-against=main")
        verdicts = result.summary["verdicts"]
    named = {one["statement"].split()[0]: one["value"] for one in verdicts if one["outcome"] == "regressed"}
    shown = ", ".join(f"{metric} {value - 1:+.1%}" for metric, value in named.items()) or "no alarm"
    print(f"{name:<34} exit {result.code}  {time.monotonic() - started_s:3.0f} s  {shown}", flush=True)
    return result.code, named


def changes():
    harmful = [(gate(name, change), metric) for name, (change, metric) in firmware_changes.HARMFUL.items()]
    harmless = [gate(name, change) for name, change in firmware_changes.HARMLESS.items()]
    return all(code == 1 and metric in named for (code, named), metric in harmful) and not any(
        code for code, _ in harmless
    )


def unpaired():
    """As on a board: the arms share no seeds, and the margin is 10%."""
    red = 0
    with tempfile.TemporaryDirectory() as out, measuring(None, Path(out), Options()) as (station, _):
        for run in range(RUNS):
            outcomes = set()
            for scenario in (Scenario("odp"), Scenario("odp", tls="ecdhe-rsa", qos=1)):
                old, new = (Arm(replace(scenario, label=f"{side} {run}"), station.build) for side in "ab")
                for name in GATED:
                    ratio = Operation("/", Term(name, METRICS[name], new), Term(name, METRICS[name], old))
                    rule = Regression(ratio, name, 0.10, METRICS[name].larger_is_better)
                    outcomes.add(station.loop.decide(rule, "gate", half_looks=True).finding.outcome)
            red += outcomes != {"holds"}
    print(f"unchanged code with unpaired seeds: {red} of {RUNS} gates red, inconclusive ones included")
    return red <= 3


if __name__ == "__main__":
    parts = {part.__name__: part for part in (changes, unpaired)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
