"""The host's own Mosquitto, as a child process."""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pytest_mqtls.drivers.broker import folders, log
from pytest_mqtls.drivers.broker.config import Invocation
from pytest_mqtls.drivers.broker.listeners import plan_listeners
from pytest_mqtls.drivers.broker.mosquitto import serve
from pytest_mqtls.drivers.broker.settings import Served
from pytest_mqtls.roles import Broker, Endpoint, Site
from pytest_mqtls.system.processes import child, program


class Settings(Served):
    pass


@contextmanager
def connect(settings: Settings, site: Site) -> Iterator[Broker]:
    mosquitto = program("mosquitto", "mosquitto")

    @contextmanager
    def launch(invocation: Invocation, _folder: Path, output: BinaryIO) -> Iterator[Callable[[], bool]]:
        argv, environment = [mosquitto, *invocation.arguments], os.environ | invocation.variables
        start = output.seek(0, os.SEEK_END)
        with child(argv, env=environment, stdout=output, stderr=output) as process:
            # A device that sleeps never closes its connection, so each wake holds a file for a while.
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            with suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (most, most))

            def runs() -> bool:
                status = process.poll()
                if status is not None and status > 0:
                    said = "\n".join(log.tail(Path(output.name), start))
                    log.require_unconfined(said, "this machine", ', or set the broker\'s kind to "container"')
                return status is None

            yield runs

    clear(settings, site)
    with serve(settings, site, launch, {"kind": "process"}) as broker:
        yield broker


def endpoints(settings: Settings, site: Site) -> dict[str, Endpoint]:
    """The endpoint of each listener. This does not start the broker."""
    return dict(plan_listeners(settings, site).endpoints)


def clear(settings: Settings, site: Site) -> list[str]:
    return folders.clear_folders(site)
