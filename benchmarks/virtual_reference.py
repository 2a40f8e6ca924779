"""Holds the virtual rig against the same workload run in real time on real Linux TCP.

    python benchmarks/virtual_reference.py [--cycles 2880] [--seed 0]

Exits 1 if a cell misses.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support.virtual import Bench, site_and_broker
from tests.support.virtual_reference import CELLS, SETTINGS, compare


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cycles", type=int, default=2880)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    misses = 0
    print("Each figure is virtual/reference, with the difference allowed.")
    print(f"{'loss':>4} {'link':5} qos  {'delivered':24}{'awake s':24}B/J")
    with tempfile.TemporaryDirectory() as folder, site_and_broker(Path(folder)) as (site, broker):
        bench = Bench(site, broker, **SETTINGS)
        for number, cell in enumerate(CELLS):
            figures = compare(bench, cell, options.cycles, options.seed * len(CELLS) + number)
            shown = "".join(f"{f'{f.virtual:.3f}/{f.reference:.3f} ({f.allowed:.2f})':24}" for f in figures)
            missed = not all(figure.matches for figure in figures)
            misses += missed
            link = "TLS" if cell.tls else "plain"
            print(f"{cell.loss:4.0%} {link:5} {cell.qos:3}  {shown}{'MISS' if missed else 'ok'}", flush=True)
    print(f"{len(CELLS) - misses} of {len(CELLS)} cells match")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
