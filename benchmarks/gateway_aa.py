"""A/A on real timings: how often is a gateway found "greater" than itself? The limit is 8 in 100.

    python benchmarks/gateway_aa.py [--comparisons 100]

Each comparison takes fresh trials and runs the whole loop: interleaving, four looks and early stopping. Both
directions of each metric are judged from the same trials, and the limit applies to "greater".
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace

from pytest_mqtls import HttpLoad, open_rig

LIMIT = 0.08


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--comparisons", type=int, default=100)
    comparisons = parser.parse_args().comparisons
    # Short trials are the noisy case, and 4,800 of them fit in a few minutes.
    load = HttpLoad("nginx", tls="ecdhe-ecdsa", clients=2, requests=2)
    false: Counter[str] = Counter()
    started_s = time.monotonic()
    with tempfile.TemporaryDirectory() as out, open_rig(out=out) as rig:
        for number in range(comparisons):
            a, b = (replace(load, label=f"{number}{arm}") for arm in "ab")
            for metric in ("server_cpu_per_request", "request_rate"):
                false[f"{metric} greater"] += rig.ratio(metric, a, b).greater_than(1).outcome == "holds"
                false[f"{metric} less"] += rig.ratio(metric, a, b).less_than(1).outcome == "holds"
    for name, count in false.items():
        print(f"{name}: {count} false verdicts in {comparisons}")
    print(f"{time.monotonic() - started_s:.0f} s, load average {os.getloadavg()[1]:.1f}")
    return int(max(count for name, count in false.items() if "greater" in name) > LIMIT * comparisons)


if __name__ == "__main__":
    sys.exit(main())
