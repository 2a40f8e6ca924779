"""Does the virtual rig agree with real Linux TCP? Run as root, or under `unshare -Urn`:

python benchmarks/bench_agreement.py [--loss 0.15] [--boards 25] [--cycles 30]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_mqtls import Scenario
from tests.support.bench.agreement import compare

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--loss", type=float, default=0.15)
parser.add_argument("--boards", type=int, default=25, help="per cell")
parser.add_argument("--cycles", type=int, default=30, help="per board, of 10 s each")
options = parser.parse_args()

cells = [
    Scenario("odp", tls=tls, qos=qos, loss=options.loss) for tls in (None, "ecdhe-rsa") for qos in range(3)
]
count = options.boards * options.cycles
with tempfile.TemporaryDirectory() as folder:
    found = compare(Path(folder), cells, options.boards, options.cycles, count, z=1.96)
print(f"{count} cycles a cell on each side; load {os.getloadavg()[1]:.1f}")
print(f"{'':36}{'':10}{'virtual':>8}{'real':>8}{'allowed':>8}")
for cell, figures in found.items():
    for one in figures:
        verdict = "agrees" if one.agrees else "DIFFERS"
        print(f"{cell!s:36}{one.name:10}{one.virtual:8.3f}{one.real:8.3f}{one.allowed:8.3f}  {verdict}")
sys.exit(not all(one.agrees for figures in found.values() for one in figures))
