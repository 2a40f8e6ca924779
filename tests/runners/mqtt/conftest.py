import time

import pytest

from pytest_mqtls.drivers.host import hosts
from pytest_mqtls.drivers.mqttload import runner
from pytest_mqtls.rig.roles import Site


@pytest.fixture(scope="session")
def load_site(tmp_path_factory, mqtls_home):
    folder = tmp_path_factory.mktemp("mqttload")
    return Site("load", time.monotonic, mqtls_home / "mqttload", folder / "logs", folder)


@pytest.fixture(scope="module")
def mqtt(load_site):
    with hosts.connect(hosts.Settings(), load_site) as both, runner.connect(both, load_site, None) as opened:
        yield opened
