import subprocess
from pathlib import Path

import pytest

from pytest_mqtls.resources import bundled
from pytest_mqtls.virtual.host.build import SIMULATOR, build
from pytest_mqtls.virtual.network.wiring import LIBRARY
from pytest_mqtls.workloads.scenario import Scenario, Tls
from tests.support.virtual import SANITIZERS, Bench, site_and_broker


def test_it_builds_without_a_warning():
    assert build(
        bundled("firmware"), ["-Wall", "-Wextra", "-Wshadow", "-Wvla", "-Werror"]
    ).executable.exists()


@pytest.mark.heavy
def test_it_is_formatted():
    folders = (bundled("firmware") / "core", SIMULATOR, LIBRARY, Path(__file__).parent)
    sources = [path for folder in folders for path in folder.glob("*.[ch]")]
    ended = subprocess.run(
        ["clang-format", "--dry-run", "--Werror", *sources], capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory, mqtls_home):
    with site_and_broker(tmp_path_factory.mktemp("rig"), mqtls_home / "virtual") as (site, broker):
        yield Bench(site, broker, SANITIZERS)


@pytest.mark.parametrize("pattern", ["ce", "co", "odp"])
@pytest.mark.parametrize(
    "more",
    [
        {"qos": 2, "payload_bytes": 4096},
        {"tls": "static-rsa", "qos": 1, "payload_bytes": 4096},
        {"tls": Tls("ecdhe-rsa", rsa_bits=3072, chain=True, client_certificate=True, resume=True)},
        {"tls": Tls("ecdhe-ecdsa", curve="X25519", chain=True, client_certificate=True), "qos": 2},
    ],
    ids=["plain", "static-rsa", "rsa", "ecdsa"],
)
def test_whole_cycles_under_the_sanitizers(sanitized, pattern, more):
    cycles = sanitized.run(Scenario(pattern, loss=0.25, period_s=40, **more), 12).cycles
    assert any(cycle.connect_s is not None for cycle in cycles)
