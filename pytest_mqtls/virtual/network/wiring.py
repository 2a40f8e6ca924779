"""Connects the network library, in whichever engine it runs, to the rig's link and broker."""

import math
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_mqtls.drivers.broker.probe import ACCEPTED, connect_packet
from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.roles import Broker, Endpoint
from pytest_mqtls.virtual.network.affinity import on_this_core
from pytest_mqtls.virtual.world import World
from pytest_mqtls.workloads.scenario import Tls

LIBRARY = Path(__file__).with_name("lib")

_PATIENCE_S = 20
_DISCONNECT = b"\xe0\x00"
_DRAW_STEPS = 2**53


@contextmanager
def wired(
    world: World,
    broker: Broker,
    seed: int,
    *,
    tls: Tls | None = None,
    pcap: Path | None = None,
    messages: bool = False,
) -> Iterator[str]:
    """The settings for `network_open`. They hold the broker's login.

    A device that speaks TLS reaches the listener for `tls`, or else the one with an RSA-2048 key. Packets
    are added to `pcap`. With `messages`, the engine hears of each one that the broker passes on.
    """
    plain, secure = broker.endpoint(None), broker.endpoint(tls or Tls("ecdhe-rsa"))
    if plain.unix_socket is None or secure.unix_socket is None:
        raise BadInput(
            'the virtual device reaches its broker by a unix socket; use [broker] kind = "process"'
        )
    settings = {
        "seed": seed % 2**64,
        "loss": f"{math.ceil(world.loss * _DRAW_STEPS)}/{_DRAW_STEPS}",
        "burst_packets": f"{round(world.burst_packets * 1e6)}/{10**6}",
        "jitter_us": round(world.jitter_ms * 1000),
        "delay_us": round(world.delay_ms * 1000),
        "plain_socket": plain.unix_socket,
        "tls_socket": secure.unix_socket,
        "login": connect_packet(plain).hex(),
        "messages": int(messages),
        "capture": pcap.absolute() if pcap else "",
    }
    if "\n" in str(settings["capture"]):
        raise BadInput(f"cannot capture to {str(pcap)!r}; choose a name without a line break")
    with ExitStack() as stack:
        if connection := stack.enter_context(_logged_in(plain)):
            stack.enter_context(on_this_core(connection))
        elif _listens(secure):
            raise RigFault(f"the broker stopped answering on {plain.unix_socket}; see its log")
        yield "".join(f"{name}={value}\n" for name, value in settings.items())


def count(world: World, up: tuple[int, int], down: tuple[int, int]) -> None:
    """Adds the (packets, dropped) of each direction to what the link reports."""
    if counts := world.counts:
        counts.up_packets += up[0]
        counts.up_dropped += up[1]
        counts.down_packets += down[0]
        counts.down_dropped += down[1]


@contextmanager
def _logged_in(endpoint: Endpoint) -> Iterator[socket.socket | None]:
    """Yields a logged-in connection to the broker, or None during an outage."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE_S)
        up = True
        try:
            connection.connect(str(endpoint.unix_socket))
            connection.sendall(connect_packet(endpoint))
            if connection.recv(len(ACCEPTED)) != ACCEPTED:
                raise RigFault("the broker refused the simulator's login; see its log")
            connection.sendall(_DISCONNECT)
        except (ConnectionRefusedError, FileNotFoundError):
            up = False
        except OSError as error:
            raise RigFault(f"the broker does not answer on {endpoint.unix_socket}: {error}") from None
        yield connection if up else None


def _listens(endpoint: Endpoint) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(endpoint.unix_socket)) == 0
