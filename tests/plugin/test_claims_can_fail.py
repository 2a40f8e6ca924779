"""The main job's own tests, on a rig or a firmware that is broken. None may pass."""

import shutil
import signal
import time

import psutil
import pytest

from pytest_mqtls.resources import bundled
from pytest_mqtls.store.ledger import read_trials
from pytest_mqtls.system import certificates
from tests.support import firmware_changes
from tests.support.projects import Project

P11 = ("test_lossy_link.py", "--loss=0.15", "-k", "test_tls_costs_energy_under_loss")


@pytest.fixture
def project(tmp_path):
    shutil.copy(bundled("hil_tests") / "test_lossy_link.py", tmp_path)
    return Project(tmp_path)


def assert_none_passed(result, code, said):
    assert (result.code, said in result.output) == (code, True), result.output
    assert "passed" not in result.output.splitlines()[-1]
    assert "Traceback" not in result.output
    assert not any(verdict["outcome"] == "holds" for verdict in result.summary["verdicts"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (firmware_changes.SKIP_THE_PUBLISH, "connects, but delivered nothing"),
        (firmware_changes.CRASH, "it crashed: Segmentation fault"),
    ],
)
def test_broken_firmware_fails(project, change, said):
    firmware_changes.apply(project.with_firmware(), change)
    assert_none_passed(project.pytest(*P11), 1, said)


def test_a_wrong_ca_is_a_rig_fault(project, tmp_path):
    ours, foreign = (
        certificates.chain(tmp_path / name, "rsa2048", ["localhost"]) for name in ("ours", "foreign")
    )
    project.write(
        "conftest.py",
        f"""
        from dataclasses import replace
        from pathlib import Path
        import pytest

        @pytest.fixture(scope="session", autouse=True)
        def mixed_up(broker):
            endpoint = broker.endpoint
            wrong = {{"ca": Path("{foreign.ca}"), "server_certificate": Path("{ours.server_certificate}")}}
            broker.endpoint = lambda tls: tls and replace(
                endpoint(tls), credentials=replace(endpoint(tls).credentials, **wrong)
            ) or endpoint(None)
        """,
    ).write(
        "test_chain.py",
        """
        from pytest_mqtls import Scenario, Tls

        def test_tls_costs_energy_under_loss(rig):
            tls = Scenario("odp", tls=Tls("ecdhe-rsa", chain=True))
            assert rig.ratio("awake_time", tls, Scenario("odp")).greater_than(1)
        """,
    )
    result = project.pytest(*P11, "test_chain.py")
    assert_none_passed(result, 3, "did not connect in 3 loss-free cycles")
    assert "3 rig fault" in result.output


def test_a_link_that_drops_nothing_is_a_rig_fault(project):
    project.write(
        "conftest.py",
        """
        import pytest
        from pytest_mqtls import Conditions

        @pytest.fixture(scope="session", autouse=True)
        def deaf(netem):
            impair = netem.impair
            netem.impair = lambda conditions: impair(Conditions(0))
        """,
    )
    assert_none_passed(project.pytest(*P11), 3, "15.0% was asked for, but the link dropped 0 of")


def test_too_few_trials_are_inconclusive(project):
    assert_none_passed(project.pytest(*P11, "--mqtls-trials=5"), 0, "2 inconclusive")


@pytest.mark.parametrize("missing", ["gcc", "mosquitto"])
def test_a_missing_program_is_named_with_its_package(project, missing, tmp_path):
    hide = f"""
    import shutil
    real = shutil.which
    shutil.which = lambda name, **more: None if name == {missing!r} else real(name, **more)
    """
    result = project.write("conftest.py", hide).pytest(*P11, MQTLS_HOME=str(tmp_path / "home"))
    assert_none_passed(result, 3, f"sudo apt-get install {missing}")
    assert result.output.count("is not installed") == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_resumes(project, how):
    ledger = project.folder / "out" / "trials.jsonl"
    arguments = ("test_lossy_link.py::test_tls_costs_energy_under_loss", "--loss=0.15", "--mqtls-trials=240")
    with project.start("-m", "pytest", "--mqtls-out=out", *arguments) as run:
        deadline = time.monotonic() + 120
        while not (ledger.exists() and ledger.stat().st_size):
            assert run.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(how)
        output = run.communicate(timeout=60)[0]
    assert children
    assert run.returncode == (-9 if how == signal.SIGKILL else 2), output
    alive = psutil.wait_procs(children, timeout=5)[1]
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
    if how == signal.SIGTERM:
        assert "to resume it, add --mqtls-out=" in output
        before = read_trials(ledger)
        resumed = project.pytest(*arguments)
        assert f"with {len(before)} trials" in resumed.output
        assert (resumed.code, resumed.summary["trials"]) == (0, 720)
        assert read_trials(ledger)[: len(before)] == before
