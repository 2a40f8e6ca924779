"""Mosquitto in a container, started through testcontainers."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import Mount, Ulimit
from pydantic import Field
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

from pytest_mqtls.drivers.broker import folders
from pytest_mqtls.drivers.broker.config import Invocation
from pytest_mqtls.drivers.broker.listeners import plan_listeners
from pytest_mqtls.drivers.broker.mosquitto import serve
from pytest_mqtls.drivers.broker.settings import Served
from pytest_mqtls.errors import RigFault
from pytest_mqtls.roles import Broker, Endpoint, Site

_RIG_LABEL, _FOLDER_LABEL = "pytest-mqtls.rig", "pytest-mqtls.folder"
_LOG = "/mqtls-broker.log"
_MAX_FILES = 65536
_REAP = """\
import sys
sys.stdin.read()
import docker
for container in docker.from_env().containers.list(all=True, filters={"label": sys.argv[1]}):
    container.remove(force=True, v=True)
"""


class Settings(Served):
    image: str = Field(default="eclipse-mosquitto:2.0.22", min_length=1)


@contextmanager
def connect(settings: Settings, site: Site) -> Iterator[Broker]:
    @contextmanager
    def launch(invocation: Invocation, folder: Path, output: BinaryIO) -> Iterator[Callable[[], bool]]:
        with _reaper(folder), _running(settings.image, invocation, site, folder, output) as container:

            def runs() -> bool:
                with _explained("ask Docker about the broker"):
                    container.reload()
                    if container.status != "running":
                        output.write(container.logs())  # what it said before it opened its log
                return bool(container.status == "running")

            yield runs

    clear(settings, site)
    identity = {"kind": "container", "image": settings.image}
    with serve(settings, site, launch, identity, log_dest=f"file {_LOG}") as broker:
        yield broker


def endpoints(settings: Settings, site: Site) -> dict[str, Endpoint]:
    """The endpoint of each listener. This does not start the broker."""
    return dict(plan_listeners(settings, site).endpoints)


def clear(settings: Settings, site: Site) -> list[str]:
    removed = []
    with _explained("reach Docker"), closing(DockerClient().client) as client:
        ours = {"label": f"{_RIG_LABEL}={folders.rig_token(site)}"}
        for container in client.containers.list(all=True, filters=ours, ignore_removed=True):
            if not folders.in_use(Path(container.labels[_FOLDER_LABEL])):
                _remove(container)
                removed.append(f"removed the broker's container {container.short_id}")
    return removed + folders.clear_folders(site)


@contextmanager
def _running(image: str, invocation: Invocation, site: Site, folder: Path, output: BinaryIO) -> Iterator[Any]:
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], _MAX_FILES)
    with _explained("reach Docker"):
        wrapper = DockerContainer(image, env=invocation.variables)
        client: docker.DockerClient = wrapper.get_docker_client().client
        rootless = "name=rootless" in client.info().get("SecurityOptions", ())
    wrapper.with_command(invocation.arguments).with_kwargs(
        entrypoint=["mosquitto"],
        # A published port goes through Docker's proxy, which ends the TCP connection and so hides loss.
        network="host",
        # As ourselves, so that the keys stay private and the sockets are ours.
        user="0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
        mounts=[
            Mount(str(folder), str(folder), "bind"),
            Mount(_LOG, str(Path(output.name).resolve()), "bind"),
        ],
        ulimits=[Ulimit(name="nofile", soft=files, hard=files)],
        labels={_RIG_LABEL: folders.rig_token(site), _FOLDER_LABEL: str(folder)},
    )
    try:
        with _explained(f"start the image {image}"), _without_ryuk():
            wrapper.start()
        yield wrapper.get_wrapped_container()
    finally:
        with suppress(DockerException, OSError):  # with the daemon gone, the next run clears it
            wrapper.stop()


def _remove(container: Any) -> None:
    try:
        container.remove(force=True, v=True)
    except APIError as error:
        if error.status_code not in (404, 409):
            raise
        with suppress(NotFound):  # the killed run's reaper is at it too
            container.wait(condition="removed", timeout=30)


@contextmanager
def _reaper(folder: Path) -> Iterator[None]:
    """Removes the container if this process is killed, which closes the reaper's input."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _REAP, f"{_FOLDER_LABEL}={folder}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as reaper:
        try:
            yield
        finally:
            reaper.kill()


@contextmanager
def _without_ryuk() -> Iterator[None]:
    """testcontainers' own reaper is a second image, and listens on every address."""
    before = testcontainers_config.ryuk_disabled
    testcontainers_config.ryuk_disabled = True
    try:
        yield
    finally:
        testcontainers_config.ryuk_disabled = before


@contextmanager
def _explained(attempt: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise RigFault(f"cannot {attempt}: {error.explanation}") from None
    except (DockerException, OSError) as error:
        raise RigFault(
            f"cannot {attempt}: start Docker and join the group docker, "
            f'or set the broker\'s kind to "process" ({error})'
        ) from None
