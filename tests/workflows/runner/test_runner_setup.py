import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.netns import SERVER_INTERFACE
from tests.workflows.runner.scratch_host import runner_archive, scratch_host

RUNNER = Path(__file__).parents[3] / "runner"
SETUP = RUNNER / "setup"
USER, URL = "mqtls-test", "https://git.example/owner/name"
HELPER = "/usr/local/libexec/mqtls-link"
UNIT = "/etc/systemd/system/mqtls-runner.service"
heavy = pytest.mark.heavy


@pytest.fixture
def host(tmp_path):
    with scratch_host(tmp_path) as host:
        yield host


@pytest.fixture
def everything(tmp_path):
    (tmp_path / "rig.toml").write_text("format = 1\n")
    rig = ["--user", USER, "--interface", SERVER_INTERFACE]
    return [SETUP, *rig, "--url", URL, "--rig", tmp_path / "rig.toml", *runner_archive(tmp_path)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--frobnicate"], "unknown argument"),
        (["--user"], "needs a value"),
        (["--user", "root"], "must not be root"),
        (["--user", "two words"], "login name"),
        (["--interface", "wlan0, wlan1"], "such as wlan0"),
        (["--interface", "*"], "such as wlan0"),
        (["--rig", "rig.toml"], "need --url"),
        (["--url", "owner/name"], "takes the repository"),
        (["--url", URL], "--rig must name"),
        (["--user", USER, "--url", URL, "--rig", __file__], "--archive and --sha256"),
    ],
)
def test_bad_arguments(arguments, message):
    done = subprocess.run([SETUP, "--dry-run", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("event", ["pull_request", "pull_request_review", "pull_request_review_comment"])
@pytest.mark.parametrize("call", ['bash -e -o pipefail "$0"', 'timeout 10 sh -e "$0"'])
def test_no_step_of_a_pull_request_runs_after_the_hook(tmp_path, event, call):
    """Like GitHub's, this worker goes on to the steps with `if: always()` when the hook has failed."""
    worker = tmp_path / "Runner.Worker"
    worker.symlink_to("/bin/sh")
    done = subprocess.run(
        [worker, "-c", f"{call}; echo the fork ran", RUNNER / "job-hook.sh"],
        env={"PATH": os.defpath, "GITHUB_EVENT_NAME": event},
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "")
    assert "runs no job that a pull request started" in done.stderr


@heavy
def test_shellcheck():
    assert subprocess.run(["shellcheck", SETUP, RUNNER / "job-hook.sh"]).returncode == 0


@heavy
def test_a_dry_run_changes_nothing_and_foretells_the_real_one(host, everything):
    foretold = host.output(*everything, "--dry-run")
    assert host.changes() == []
    done = host.output(*everything, RUNNER_TOKEN="good-token")
    assert foretold.splitlines() == [f"would {line}" for line in done.splitlines()]


@heavy
def test_from_a_fresh_host_to_a_registered_runner_and_again(host, everything, tmp_path):
    said = host.output(*everything, RUNNER_TOKEN="good-token")
    registered = json.loads(host.output("cat", f"/home/{USER}/actions-runner/.runner"))
    assert (registered["by"], registered["gitHubUrl"]) == (USER, URL)
    assert "--labels mqtls" in registered["arguments"]
    assert "good-token" not in said + registered["arguments"]
    assert set(host.output("id", "-nG", USER).split()) == {USER, "dialout", "i2c"}
    assert host.output("stat", "-c", "%U %a", HELPER, "/etc/mqtls/secrets.env") == "root 755\nroot 600\n"
    assert host.run("test", "-e", "/run/i2c").returncode == 0
    assert "libusb-1.0-0" in host.output("grep", "apt-get.*install", "/run/calls")
    assert host.output("tail", "-1", "/run/calls") == "systemctl restart mqtls-runner.service\n"
    assert "mqtls-runner" not in host.run("systemd-analyze", "verify", UNIT).stderr
    assert host.run("systemd-analyze", "verify", UNIT).returncode == 0

    environment = dict(re.findall(r"^Environment=(\w+)=(.*)", host.output("cat", UNIT), re.MULTILINE))
    for moment in ("STARTED", "COMPLETED"):
        hook = environment[f"ACTIONS_RUNNER_HOOK_JOB_{moment}"]
        ran = host.output("runuser", "-u", USER, "--", "bash", "-e", hook, **environment)
        assert ran == f"mqtls reset on /etc/mqtls/rig.toml as {USER}\n"

    host.output("sh", "-c", "echo SECRET=kept >/etc/mqtls/secrets.env")
    before = host.changes()
    assert host.output(*everything) == "nothing to change\n"
    assert host.changes() == before
    (tmp_path / "rig.toml").write_text('format = 1\nname = "new"\n')
    assert host.output(*everything) == "write /etc/mqtls/rig.toml\n"
    assert "registered elsewhere" in host.run(*everything, "--url", f"{URL}2").stderr


@heavy
def test_a_run_that_fails_can_be_repeated(host, everything):
    assert "RUNNER_TOKEN" in host.run(*everything).stderr
    assert host.changes() == []
    assert "checksum" in host.run(*everything, "--sha256", "0" * 64, RUNNER_TOKEN="good-token").stderr
    assert host.output("ls", f"/home/{USER}") == ""
    assert host.run(*everything, RUNNER_TOKEN="expired").returncode == 1
    assert host.run("test", "-e", UNIT).returncode == 1
    assert "start mqtls-runner.service" in host.output(*everything, RUNNER_TOKEN="good-token")


AS_USER = """
import os, pwd, socket, sys
from pytest_mqtls.drivers.link import nftables
from pytest_mqtls.errors import RigFault
from pytest_mqtls.workloads.conditions import Conditions
settings, user = nftables.Settings(interface=sys.argv[1]), pwd.getpwnam(sys.argv[2])
socket.getaddrinfo("127.0.0.1", 1)  # Python's own files may be out of the user's reach
os.setgid(user.pw_gid)
os.setuid(user.pw_uid)
try:
    with nftables.on_ports(settings, None, [1883]) as link, link.impair(Conditions(1)) as counts:
        connection = socket.socket()
        connection.settimeout(0.05)
        connection.connect_ex(("127.0.0.1", 1883))
    print(counts.up_dropped, "dropped;", nftables.clear(settings, None))
except RigFault as fault:
    print(fault)
"""


@heavy
def test_the_user_may_impair_the_one_interface_through_sudo(host):
    def impair(interface, user):
        return host.output(sys.executable, "-c", AS_USER, interface, user)

    host.output("rm", "-f", HELPER)
    assert "sudo runner/setup" in impair("lo", "nobody")
    host.output(SETUP, "--user", USER, "--interface", "lo")
    assert impair("lo", USER) == "1 dropped; []\n"
    assert "sudo would not run the link helper" in impair(SERVER_INTERFACE, USER)
    assert host.output("sudo", "--list", "--other-user", USER).split("NOPASSWD:")[1].split() == [
        *(HELPER, "hold", "lo,"),
        *(HELPER, "clear", "lo"),
    ]
