import subprocess
import sys

import pytest

from pytest_mqtls.drivers.link import netem
from pytest_mqtls.errors import RigFault
from tests.drivers.link import wire as checks
from tests.support import qemu_kernel

pytestmark = pytest.mark.heavy


def test_netem_under_a_kernel_that_has_it(request):
    pytest_alone = [
        "--disable-plugin-autoload",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        "-qs",
        "--color=no",
    ]
    status, output = qemu_kernel.run(
        [sys.executable, "-m", "pytest", *pytest_alone, "tests/drivers/link/netem_guest.py"],
        cwd=request.config.rootpath,
        cache=request.config.cache.mkdir("qemu"),
        timeout_s=600,
    )
    print(output)
    assert status == 0
    assert "10 passed" in output


def test_this_kernel_gives_netem_or_an_error_that_names_the_module():
    with checks.wired() as wire:
        before = wire.state()
        has_netem = subprocess.run(["tc", "qdisc", "add", "dev", "lo", "root", "netem"]).returncode == 0
        subprocess.run(["tc", "qdisc", "del", "dev", "lo", "root"], check=has_netem)
        link = netem.on_ports(netem.Settings(interface=checks.DEV), None, [checks.PORT])
        if has_netem:
            with link as held:
                checks.check_total_loss(wire, held)
        else:
            with pytest.raises(RigFault, match=r'sch_netem.*"nftables"'):
                link.__enter__()
        assert wire.state() == before
