"""Network namespaces that have no name, and so end with the test. Needs root.

with netns.pair() as (server, client):
    with server.entered():      # sockets, threads and programs started here live in the namespace
        ...
    client.run("ping", "-c1", netns.SERVER_ADDRESS)
"""

import ctypes
import os
import subprocess
from contextlib import contextmanager

from pytest_mqtls.system.processes import child, program

SERVER_ADDRESS, CLIENT_ADDRESS = "10.77.0.1", "10.77.0.2"
SERVER_INTERFACE, CLIENT_INTERFACE = "to-client", "to-server"

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class Namespace:
    def __init__(self, pid):
        self.pid = pid
        self.path = f"/proc/{pid}/ns/net"

    def command(self, *argv):
        return ["nsenter", f"--net={self.path}", "--", *map(str, argv)]

    def run(self, *argv, script=None):
        path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
        done = subprocess.run(
            self.command(*argv),
            input=script,
            capture_output=True,
            text=True,
            timeout=120,
            env={**os.environ, "PATH": path},
        )
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done.stdout

    @contextmanager
    def entered(self):
        """Moves this thread."""
        with open("/proc/thread-self/ns/net") as home, open(self.path) as there:  # noqa: PTH123
            _setns(there)
            try:
                yield self
            finally:
                _setns(home)


def _setns(file):
    if _libc.setns(file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


@contextmanager
def namespace():
    """Empty but for loopback, which is up."""
    script = f"{program('ip', 'iproute2')} link set lo up && echo up && exec sleep infinity"
    with child(["unshare", "--net", "sh", "-c", script], stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n", "making a network namespace needs root"
        yield Namespace(holder.pid)


@contextmanager
def pair():
    """A server's namespace and a client's, joined by a veth pair."""
    ends = {
        SERVER_INTERFACE: (SERVER_ADDRESS, "02:00:00:00:00:01"),
        CLIENT_INTERFACE: (CLIENT_ADDRESS, "02:00:00:00:00:02"),
    }
    with namespace() as server, namespace() as client:
        veth = f"link add name {SERVER_INTERFACE} type veth peer name {CLIENT_INTERFACE} netns {client.pid}"
        server.run("ip", *veth.split())
        for side, near, far in ((server, *ends), (client, *reversed(ends))):
            script = (
                f"link set dev {near} address {ends[near][1]} up\n"
                f"address add {ends[near][0]}/24 dev {near}\n"
                f"neighbour add {ends[far][0]} lladdr {ends[far][1]} dev {near} nud permanent\n"
            )
            side.run("ip", "-batch", "-", script=script)
        # A radio sends packets one by one; a veth would hand over whole bundles.
        client.run("ip", "link", "set", "dev", CLIENT_INTERFACE, "gso_max_segs", "1")
        yield server, client
