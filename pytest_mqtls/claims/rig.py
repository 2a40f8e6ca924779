"""The `rig` fixture's object: what a test asks for quantities."""

from collections.abc import Iterator, Mapping, Sequence

from pytest_mqtls.claims import relations, verdict
from pytest_mqtls.claims.arms import Arm
from pytest_mqtls.claims.judge import Judge, RegressionGate
from pytest_mqtls.claims.loop import Loop, OutOfTime
from pytest_mqtls.claims.relations import Quantity
from pytest_mqtls.errors import BadInput, Inconclusive
from pytest_mqtls.roles import Build
from pytest_mqtls.stats import metrics
from pytest_mqtls.stats.describe import describe
from pytest_mqtls.stats.estimate import Estimate
from pytest_mqtls.stats.formula import Term
from pytest_mqtls.stats.published import as_published
from pytest_mqtls.trials import Trial
from pytest_mqtls.units import MAX_TRIALS, duration
from pytest_mqtls.workloads.base import Workload, whole


class Measurement(Mapping[str, Estimate]):
    """A workload's estimates, by the name of the metric."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        self.as_published = as_published(trials)
        self._estimates = describe(trials)

    def __getitem__(self, name: str) -> Estimate:
        return self._estimates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)


class Rig:
    all_of = staticmethod(verdict.all_of)
    rises = staticmethod(relations.rises)
    falls = staticmethod(relations.falls)

    def __init__(self, loop: Loop, build: Build, gate: RegressionGate) -> None:
        self._loop = loop
        self._build = build
        self._judge = Judge(loop, gate)

    def metric(self, name: str, workload: Workload, *, side: str | None = None) -> Quantity:
        """`side` is "server" or "client", for the metrics of Linux hosts."""
        arm = self._arm(workload)
        workload.check_metric(name)
        name = f"{side}_{name}" if side else name
        return Quantity(self._judge, Term(name, metrics.find(workload.kind, name), arm))

    def ratio(self, name: str, a: Workload, b: Workload, *, side: str | None = None) -> Quantity:
        """The metric of `a` over that of `b`."""
        if a == b:
            raise BadInput(f"both sides of the ratio are {a}; to compare it with itself, give one a label")
        return self.metric(name, a, side=side) / self.metric(name, b, side=side)

    def measure(self, workload: Workload, trials: int | None = None) -> Measurement:
        """Estimates from a fixed number of trials, with no verdict."""
        arm = self._arm(workload)
        if trials is None:
            trials = self._loop.fixed_trials or 2 * self._loop.plan(arm).look
        whole("trials", trials, 1, MAX_TRIALS)
        try:
            with self._loop.journal.noting_faults():
                return Measurement(self._loop.sample({arm: trials}, exact=True)[arm])
        except OutOfTime:
            raise Inconclusive(f"{workload}: the budget of {duration(self._loop.budget_s)} ran out") from None

    def _arm(self, workload: Workload) -> Arm:
        if not isinstance(workload, Workload):
            raise BadInput(f'expected a workload, such as Scenario("odp"), not {workload!r}')
        return Arm(workload, self._build)
