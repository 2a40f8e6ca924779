import pytest

from tests.support.virtual import Bench, site_and_broker


@pytest.fixture(scope="package")
def shared(tmp_path_factory, mqtls_home):
    """It has the default rig's certificates, which an image built with `mqtls certs --header` trusts."""
    with site_and_broker(tmp_path_factory.mktemp("rig"), mqtls_home / "state/rigs/virtual") as both:
        yield both


@pytest.fixture
def bench(shared):
    return Bench(*shared)
