"""The simulator's own connection to the broker, on which it asks whether the broker has caught up."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_mqtls.errors import RigFault
from pytest_mqtls.roles import Endpoint

_PATIENCE_S = 20
_ACCEPTED = b"\x20\x02\x00\x00"


@contextmanager
def control_connection(endpoint: Endpoint) -> Iterator[socket.socket]:
    """Logged in, and blocking. During an outage it stays unconnected: the device is then refused too."""
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(_PATIENCE_S)
        try:
            control.connect(str(endpoint.unix_socket))
            control.sendall(_connect_packet(endpoint))
            if control.recv(len(_ACCEPTED)) != _ACCEPTED:
                raise RigFault("the broker refused the simulator's login; see its log")
        except (ConnectionRefusedError, FileNotFoundError):
            pass
        except OSError as error:
            raise RigFault(f"the broker does not answer on {endpoint.unix_socket}: {error}") from None
        control.settimeout(None)
        yield control


def _connect_packet(endpoint: Endpoint) -> bytes:
    """A clean session with no keep-alive, named by the broker."""
    flags = 0x02 | 0x80 * bool(endpoint.username) | 0x40 * bool(endpoint.password)
    body = struct.pack("!H4sBBHH", 4, b"MQTT", 4, flags, 0, 0)
    for text in filter(None, (endpoint.username.encode(), endpoint.password.encode())):
        body += struct.pack("!H", len(text)) + text
    head, size = bytearray([0x10]), len(body)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + body
