import shutil

import pytest

from pytest_mqtls.roles import Site
from pytest_mqtls.system import certificates
from pytest_mqtls.system.clock import WallClock


@pytest.fixture(scope="session")
def make_site(mqtls_home, tmp_path_factory):
    """Sites that start with keys, since those take a second to make."""
    source = mqtls_home / "broker-tests"
    for kind in certificates.KINDS:
        certificates.chain(source, kind, ["127.0.0.1"])

    def make():
        folder = tmp_path_factory.mktemp("site")
        shutil.copytree(source, folder / "state")
        return Site("test", WallClock(), folder / "state", folder / "logs", folder)

    return make


@pytest.fixture
def site(make_site):
    return make_site()
