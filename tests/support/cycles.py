"""A simple random model of wake cycles, whose true means are known, to try the statistics on."""

from dataclasses import replace

import numpy as np

from pytest_mqtls.stats.formula import Operation, Term
from pytest_mqtls.stats.metrics.device import METRICS
from pytest_mqtls.trials import Accuracy, Plan, Trial

METER = Accuracy("a meter", gain_limit=0.001, offset_limit_w=0.0006, timebase_limit=0.0001)
AWAKE_W, ASLEEP_W, PERIOD_S, TIMEOUT_S = 0.23, 0.015, 10.0, 9.5


def term(name, arm):
    return Term(name, METRICS[name], arm)


def ratio(name, a, b):
    return Operation("/", term(name, a), term(name, b))


def draw(rng, count, *, loss=0.0, exchanges=2, extra_s=0.0, meter=METER):
    """A log-normal join, exchanges that retry on a doubling timer, and one unacknowledged message."""
    join_s = 2.0 * np.exp(0.15 * rng.standard_normal(count))
    failures = rng.geometric((1 - loss) ** 2, (count, exchanges)) - 1
    connect_s = extra_s + (0.02 + 2.0**failures - 1).sum(axis=1)
    timed_out = join_s + connect_s > TIMEOUT_S
    awake_s = np.minimum(join_s + connect_s, TIMEOUT_S)
    columns = {
        "duration_s": np.full(count, PERIOD_S),
        "timeout_s": np.full(count, TIMEOUT_S),
        "connect_s": np.where(timed_out, TIMEOUT_S, connect_s),
        "timed_out": timed_out,
        "awake_s": awake_s,
        "delivered": ~timed_out & (rng.random(count) >= loss),
        "wake_energy_j": AWAKE_W * awake_s,
        "energy_j": AWAKE_W * awake_s + ASLEEP_W * (PERIOD_S - awake_s),
    }
    workload = {"kind": "scenario", "payload_bytes": 40, "period_s": PERIOD_S, "loss": loss}
    rows = np.column_stack(list(columns.values())).astype(float).tolist()
    return [
        Trial(workload, dict(zip(columns, row, strict=True)), meters={"device": meter}, repeatable=True)
        for row in rows
    ]


class Population:
    """Samples come from a large fixed set of cycles, so its means are the exact truth."""

    def __init__(self, seed, **model):
        self._rng = np.random.default_rng(seed)
        self.trials = draw(self._rng, 20_000, **model)

    def mean(self, name):
        return float(np.mean([trial.values[name] for trial in self.trials]))

    def efficiency(self):
        return 40 * self.mean("delivered") / self.mean("energy_j")

    def sample(self, count):
        return [self.trials[index] for index in self._rng.integers(len(self.trials), size=count)]


def until_decided(rule, arms, look=60, looks=12, first=1):
    for number in range(first, looks + 1):
        finding = rule.judge({arm: trials[: number * look] for arm, trials in arms.items()}, number, looks)
        if finding.outcome != "inconclusive":
            break
    return finding


class ModelRunner:
    """A runner over the model. `extra_s(workload, call)` adds awake time, so a test can plant an effect."""

    def __init__(self, extra_s=lambda workload, call: 0.0, *, repeatable=True, name="model"):
        self.calls = []
        self._extra_s, self._repeatable, self._name = extra_s, repeatable, name

    def plan(self, workload):
        return Plan(block=10, look=60, looks=12, trial_s=PERIOD_S, repeatable=self._repeatable)

    def build(self, workload):
        return self._name

    def run(self, workload, count, seed):
        self.calls.append((workload, count, seed))
        extra_s = self._extra_s(workload, len(self.calls))
        trials = draw(np.random.default_rng(seed), count, loss=workload.loss, extra_s=extra_s)
        return [replace(trial, workload=workload.record(), firmware=self._name) for trial in trials]
