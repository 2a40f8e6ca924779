"""How well does the ESP8266 driver place cycles on the meter's clock? Needs root."""

import os
import sys
import tempfile
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_mqtls import Scenario
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.parts import Parts
from tests.support.bench.bench import open_bench
from tests.support.bench.power import ASLEEP, AWAKE

CYCLES = 60

with (
    tempfile.TemporaryDirectory() as folder,
    open_bench(folder, name="emulated-placement") as bench,
    bench.namespace.entered(),
    closing(Parts(rigfile.load(bench.rig), Path(folder, "logs"), print)) as parts,
):
    os.environ.update(bench.environment)
    meter, truth = parts.meter(), bench.chip.power
    cycles = parts.device().run(Scenario("odp", tls="ecdhe-rsa", qos=1, period_s=1), CYCLES, 0)
    wakes = [(a[0], b[0]) for a, b in pairwise(truth.events()) if (a[1], b[1]) == (AWAKE, ASLEEP)]
    errors = [
        (
            1e3 * (cycle.start_s - woke_s),
            1e3 * (cycle.awake_s - (slept_s - woke_s)),
            100
            * meter.energy_j(cycle.start_s, cycle.start_s + cycle.awake_s)
            / truth.energy_j(woke_s, slept_s)
            - 100,
        )
        for cycle, (woke_s, slept_s) in zip(cycles, wakes[-CYCLES:], strict=True)
    ]
print(f"median, least and greatest error of {CYCLES} wakes; load {os.getloadavg()[0]:.0f}")
for name, found in zip(
    ("start, ms", "awake time, ms", "wake energy, %"), zip(*errors, strict=True), strict=True
):
    print(f"{name:16}{median(found):+7.1f}{min(found):+7.1f}{max(found):+7.1f}")
