"""Does `mqtls calibrate` recover settings that it is not told, and predict a workload that it has not seen?

    python -m benchmarks.calibration virtual [SEED]
    python -m benchmarks.calibration bench [SEED]      as root, or under `unshare -Urn`; takes ten minutes

The seed draws the hidden settings. It exits with 1 if any figure is off by more than 5%.
"""

import os
import random
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from pytest_mqtls import Scenario, open_rig
from pytest_mqtls.rig.calibration import calibrate
from pytest_mqtls.rig.calibration.fit import Fit
from tests.support.bench.bench import open_bench
from tests.support.bench.chip import Model

TOLERANCE = 0.05
RANGES = {
    "boot_s": (0.2, 0.4),
    "join_s": (0.15, 0.3),
    "join_spread": (0.2, 0.4),
    "cycles_per_instruction": (0.8, 2),
    "awake_ma": (55, 95),
    "idle_ma": (16, 30),
    "sleep_ma": (4, 13),
}
FITTED_ON = {
    Scenario("ce"): 1200,
    Scenario("ce", tls="ecdhe-rsa"): 20,
    Scenario("odp", qos=1, period_s=1.5): 30,
    Scenario("odp", qos=1, period_s=4): 10,
    Scenario("co", period_s=1): 10,
}
UNSEEN = Scenario("odp", tls="ecdhe-ecdsa", qos=2, payload_bytes=500, period_s=4)
PREDICTED = ("connect_time", "awake_time", "energy_per_cycle")


@contextmanager
def hidden_rig(kind, settings, folder):
    if kind == "virtual":
        (folder / "hidden.toml").write_text(Fit(settings).toml())
        yield folder / "hidden.toml"
        return
    with open_bench(folder, model=Model(cpu_mhz=80, **settings)) as bench, bench.namespace.entered():
        os.environ.update(bench.environment)
        yield bench.rig


def main(kind, seed):
    draw = random.Random(seed)
    hidden = {key: round(draw.uniform(*span), 3) for key, span in RANGES.items()}
    if kind == "virtual":
        hidden |= {"join_s": round(draw.uniform(0.2, 0.5), 3), "delay_ms": round(draw.uniform(1, 20), 1)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with hidden_rig(kind, hidden, folder) as file:
            with open_rig(file, out=folder / "run", seed=seed) as rig:
                for scenario, trials in FITTED_ON.items():
                    rig.measure(scenario, trials)
            with open_rig(file, out=folder / "unseen", seed=seed + 1) as rig:
                truth = rig.measure(UNSEEN, 30 if kind == "bench" else 480)
        fitted = calibrate(folder / "run", folder / "fitted.toml").fit.keys
        with open_rig(folder / "fitted.toml", out=folder / "model", seed=seed + 2) as rig:
            model = rig.measure(UNSEEN, 480)
    rows = [(key, value, fitted.get(key, 0)) for key, value in hidden.items()]
    rows += [(f"unseen {name}", truth[name].value, model[name].value) for name in PREDICTED]
    for name, true, found in rows:
        print(f"{name:26}{true:8.4g}{found:8.4g}{found / true - 1:+8.1%}")
    return any(abs(found / true - 1) > TOLERANCE for _, true, found in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0))
