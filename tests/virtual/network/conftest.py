import pytest

from pytest_mqtls.virtual.world import World
from tests.support import virtual_network


@pytest.fixture
def broker(shared):
    return shared[1]


@pytest.fixture
def net(broker):
    with virtual_network.network(World(), broker) as opened:
        yield opened
        assert opened.fault == ""
