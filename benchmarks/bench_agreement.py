"""Does the virtual rig agree with real Linux TCP? Run as root, or under `unshare -Urn`:

python benchmarks/bench_agreement.py [--loss 0.15] [--boards 25] [--cycles 30] [--traces FOLDER]

Exits 1 unless the 95% band of the difference over the TLS wakes lies within the goal.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_mqtls import Scenario
from tests.support.bench.agreement import GOAL_AWAKE, GOAL_DELIVERED, figure, host_delay_s, pairs

Z = 1.96


def show(name, paired):
    delivered, awake = figure(paired, "delivered"), figure(paired, "awake_s")
    print(
        f"{name:36}{len(paired):6}   {delivered.virtual:.3f} {delivered.real:.3f} "
        f"{100 * delivered.difference:+5.1f} ± {100 * Z * delivered.error:.1f} points   "
        f"{awake.virtual:.2f} {awake.real:.2f} {awake.difference / awake.real:+6.1%} "
        f"± {Z * awake.error / awake.real:.1%}"
    )
    return delivered, awake


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", type=float, default=0.15)
    parser.add_argument("--boards", type=int, default=25, help="per cell")
    parser.add_argument("--cycles", type=int, default=30, help="per board, of 10 s each")
    parser.add_argument("--seed", type=int, default=0, help="of the first board")
    parser.add_argument("--traces", type=Path, help="a new folder for the pcap files of each pair of boards")
    parser.add_argument("--kernel-drops", action="store_true", help="lose packets in nftables, unpaired")
    options = parser.parse_args()
    if options.traces:
        options.traces.mkdir()

    plain, secure = (
        [Scenario("odp", tls=tls, qos=qos, loss=options.loss) for qos in range(3)]
        for tls in (None, "ecdhe-rsa")
    )
    others = [
        Scenario(pattern, tls="ecdhe-rsa", qos=qos, loss=options.loss)
        for pattern, qos in (("ce", 0), ("co", 1))
    ]
    with tempfile.TemporaryDirectory() as folder:
        found = pairs(
            Path(folder),
            [*plain, *secure, *others],
            options.boards,
            options.cycles,
            first_seed=options.seed,
            traces=options.traces,
            kernel_drops=options.kernel_drops,
        )
    print(f"{'':36}{'pairs':>6}   {'delivered: virtual, Linux':33}awake s: virtual, Linux")
    for cell, paired in found.items():
        show(str(cell), paired)
    wakes = [pair for cell in secure for pair in found[cell]]
    delivered, awake = show("all TLS wakes", wakes)
    print(f"Load: {os.getloadavg()[1]:.1f}. The host added {host_delay_s(wakes):.3f} s to the median wake.")
    return not (
        abs(delivered.difference) + Z * delivered.error <= GOAL_DELIVERED
        and abs(awake.difference) + Z * awake.error <= GOAL_AWAKE * awake.real
    )


if __name__ == "__main__":
    sys.exit(main())
