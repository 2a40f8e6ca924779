from types import SimpleNamespace

import pytest

from pytest_mqtls.errors import RigFault, SpoiledTrials
from pytest_mqtls.roles import Counts
from pytest_mqtls.runners.impairment import Impairment


def fault_after(drops_per_thousand):
    impairment = Impairment(SimpleNamespace(link=lambda: SimpleNamespace(burst_packets=1)))

    def run():
        for dropped in drops_per_thousand:
            impairment.achieved(0.15, Counts(1000, dropped, 1000, dropped), connected=True)

    with pytest.raises(RigFault, match="loss not applied") as raised:
        run()
    return raised.type


def test_a_link_that_breaks_leaves_the_earlier_trials_good():
    assert fault_after([150, 150, 0]) is RigFault


def test_a_link_that_was_always_a_little_off_spoils_them():
    assert fault_after([130] * 30) is SpoiledTrials
