import pytest

from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.claims.rig import Rig
from pytest_mqtls.gate.gate import Gate
from pytest_mqtls.roles import Build
from pytest_mqtls.store.ledger import Ledger


@pytest.fixture
def rig_over(tmp_path):
    """Gives a rig whose only runner is the one given. Rigs with the same `run` share a ledger."""

    def make(runner, run="run", **settings):
        (tmp_path / run).mkdir(exist_ok=True)
        loop = Loop(
            lambda workload, build: runner, Ledger(tmp_path / run / "trials.jsonl"), "model", **settings
        )
        return Rig(loop, Build(), Gate())

    return make
