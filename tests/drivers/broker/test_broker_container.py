import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import docker as docker_api
import psutil
import pytest

from pytest_mqtls.drivers.broker import container
from pytest_mqtls.errors import RigFault
from pytest_mqtls.workloads.scenario import Tls
from tests.drivers.broker import clients
from tests.support import docker, netns

SETTINGS = container.Settings(image=docker.IMAGE, address=netns.SERVER_ADDRESS)
heavy = pytest.mark.heavy


@pytest.fixture(scope="module")
def daemon():
    with netns.pair() as (server, client), docker.daemon(server) as environment:
        yield server, client, environment["DOCKER_HOST"]


@pytest.fixture
def engine(daemon, monkeypatch):
    server, _, host = daemon
    monkeypatch.setenv("DOCKER_HOST", host)
    with server.entered(), closing(docker_api.DockerClient(host)) as engine:
        yield engine
        assert engine.containers.list(all=True) == []


@heavy
def test_a_device_on_the_network_needs_the_login(daemon, engine, site):
    server, device, _ = daemon
    with container.connect(SETTINGS, site) as broker:
        assert broker.identity["image"] == docker.IMAGE
        assert broker.identity["version"].startswith("2.")
        listening = {line.split()[3] for line in server.run("ss", "-Hltn").splitlines()}
        assert listening == {f"{netns.SERVER_ADDRESS}:{port}" for port in broker.ports()}
        endpoint = broker.endpoint(Tls("ecdhe-rsa"))
        with device.entered():
            assert clients.mosquitto_pub(endpoint, "mqtls/in", "x")
            assert not clients.mosquitto_pub(replace(endpoint, username=""), "mqtls/out", "x")
        assert broker.received(["in/1", "out/1"]) == {"in/1"}
        assert any("login was refused" in complaint for complaint in broker.complaints())
        with broker.outage(), pytest.raises(ConnectionRefusedError):
            socket.create_connection((endpoint.address, endpoint.port))
        assert clients.mosquitto_pub(endpoint, "home/state", "x")
        assert len(broker.messages("home/+", 0)) == 1
    assert endpoint.password not in (site.logs / "broker.log").read_text()


@heavy
def test_a_killed_container_is_a_rig_fault(engine, site):
    with container.connect(SETTINGS, site) as broker:
        (running,) = engine.containers.list()
        running.kill()
        running.wait()
        with pytest.raises(RigFault, match="has stopped"):
            broker.received(["a/1"])


@heavy
def test_a_failure_to_start_shows_the_log(engine, site):
    with socket.create_server((netns.SERVER_ADDRESS, 1883)), pytest.raises(RigFault, match="already in use"):
        container.connect(SETTINGS.model_copy(update={"ports": {"plain": 1883}}), site).__enter__()


RUN = f"""
import sys, time
from pathlib import Path
from pytest_mqtls.drivers.broker import container
from pytest_mqtls.roles import Site
from pytest_mqtls.system.clock import WallClock
here = Path(sys.argv[1])
site = Site("test", WallClock(), here / "state", here / "logs", here)
with container.connect(container.Settings(image="{docker.IMAGE}"), site):
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def another_run(site):
    argv = [sys.executable, "-c", RUN, site.base]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"\n"
        yield run


@heavy
def test_the_container_dies_with_a_killed_run(engine, site):
    with another_run(site) as run:
        assert container.clear(SETTINGS, site) == []
        assert len(engine.containers.list()) == 1
        run.kill()
    clients.eventually(lambda: not engine.api.containers(all=True))
    assert len(container.clear(SETTINGS, site)) == 1  # its folder


@heavy
def test_what_a_killed_job_left_is_cleared_by_its_own_rig_alone(engine, site, make_site):
    with another_run(site) as run:
        (reaper,) = psutil.Process(run.pid).children()
        reaper.kill()
        run.kill()
    assert container.clear(SETTINGS, make_site()) == []
    assert "container" in container.clear(SETTINGS, site)[0]


def test_without_docker_the_error_names_the_alternative(site, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{site.base}/absent.sock")
    with pytest.raises(RigFault, match=r'start Docker.*"process"'):
        container.connect(container.Settings(), site).__enter__()
