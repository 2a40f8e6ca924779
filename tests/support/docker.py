"""A Docker daemon of the test's own, with one image: the host's Mosquitto. Needs root and Debian's docker.io.

    with netns.namespace() as namespace, docker.daemon(namespace) as environment:
        ...  # set `environment`, enter `namespace`, and use a container broker with image=docker.IMAGE

The daemon has its own mounts and process ids, so nothing of it outlives the context, or this process.
Nothing is pulled.
"""

import io
import re
import subprocess
import tarfile
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import docker

from pytest_mqtls.system.processes import child, program

IMAGE = "mqtls-test/mosquitto:host"

_START_S = 90
_SCRIPT = """
for folder in /run /opt /etc/docker "$1/data"; do
    mkdir -p "$folder" && mount -t tmpfs none "$folder" || exit
done
PATH=/usr/sbin:/usr/bin:/sbin:/bin exec "$2" --host "unix://$1/docker.sock" --data-root "$1/data" \
    --storage-driver vfs --bridge none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false
"""


@contextmanager
def daemon(namespace):
    """Yields the environment variables that lead to it. Its "host" network is the namespace."""
    dockerd = program("dockerd", "docker.io")
    with tempfile.TemporaryDirectory(prefix="mqtls-docker-", dir="/tmp") as folder:
        host, log = f"unix://{folder}/docker.sock", Path(folder, "log")
        private = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
        argv = namespace.command(*private, "sh", "-c", _SCRIPT, "sh", folder, dockerd)
        with log.open("wb") as output, child(argv, stdout=output, stderr=output) as process:
            with closing(_client(host, process, log)) as client:
                client.images.build(fileobj=_image_context(), custom_context=True, tag=IMAGE, rm=True)
            yield {"DOCKER_HOST": host}


def _client(host, process, log):
    deadline = time.monotonic() + _START_S
    while True:
        try:
            return docker.DockerClient(base_url=host)
        except docker.errors.DockerException:
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)


def _image_context():
    mosquitto = program("mosquitto", "mosquitto")
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", mosquitto], text=True))
    recipe = b"FROM scratch\nCOPY root /\n"
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
        entry = tarfile.TarInfo("Dockerfile")
        entry.size = len(recipe)
        archive.addfile(entry, io.BytesIO(recipe))
        archive.add(mosquitto, "root/usr/sbin/mosquitto")
        for library in libraries:
            archive.add(library, f"root{library}")
    context.seek(0)
    return context
