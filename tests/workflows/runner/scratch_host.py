"""This host as runner/setup sees it in a test: the same programs, but changes go to memory and vanish."""

import hashlib
import os
import subprocess
import tarfile
from contextlib import contextmanager

from pytest_mqtls.system.processes import child
from tests.support import netns

_OVERLAYS = """
set -e
mount -t tmpfs -o mode=755 none /run
for folder in etc home opt usr/local var; do
    mkdir -p /run/upper/$folder /run/work/$folder
    mount -t overlay -o lowerdir=/$folder,upperdir=/run/upper/$folder,workdir=/run/work/$folder none /$folder
done
echo mounted
exec sleep infinity
"""
# What needs the internet, a Raspberry Pi, or systemd as process 1, only notes that it was called.
_STAND_INS = {
    "apt-get": 'echo "apt-get $*" >>/run/calls; touch /run/installed',
    "dpkg-query": "[ -e /run/installed ] && echo installed",
    "raspi-config": """case "$*" in
        "nonint get_i2c") if [ -e /run/i2c ]; then echo 0; else echo 1; fi ;;
        "nonint do_i2c 0") touch /run/i2c ;;
    esac""",
    "systemctl": """case $1 in
        is-enabled) [ -e /run/enable ] ;;
        is-active) [ -e /run/restart ] ;;
        *) echo "systemctl $*" >>/run/calls; touch "/run/$1" ;;
    esac""",
    "python3": """mkdir -p "$3/bin"
        printf '#!/bin/sh\\necho "pip $*" >>/run/calls\\n' >"$3/bin/pip"
        printf '#!/bin/sh\\necho "mqtls $* on $MQTLS_RIG as $(id -un)"\\n' >"$3/bin/mqtls"
        chmod +x "$3"/bin/*""",
}
_CONFIG = """#!/bin/sh
[ "$ACTIONS_RUNNER_INPUT_TOKEN" = good-token ] || exit 1
echo "{\\"gitHubUrl\\": \\"$3\\", \\"by\\": \\"$(id -un)\\", \\"arguments\\": \\"$*\\"}" >.runner
"""


class ScratchHost:
    def __init__(self, pid, stand_ins):
        self._enter = ["nsenter", f"--target={pid}", "--mount", "--net", "--wd=/", "--"]
        self._path = f"{stand_ins}:/usr/sbin:/usr/bin:/sbin:/bin"

    def run(self, *argv, **environment):
        return subprocess.run(
            [*self._enter, *map(str, argv)],
            env={"PATH": self._path, **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def output(self, *argv, **environment):
        done = self.run(*argv, **environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def changes(self):
        """Every file that differs from the real host's, and when it was written."""
        listing = "find /run/upper /run/calls ! -type d -printf '%p %T@\\n' | sort"
        return self.output("sh", "-c", listing).splitlines()


@contextmanager
def scratch_host(folder):
    stand_ins = folder / "stand-ins"
    stand_ins.mkdir()
    for name, script in _STAND_INS.items():
        (stand_ins / name).write_text(f"#!/bin/sh\n{script}\n")
        (stand_ins / name).chmod(0o755)
    with netns.pair() as (server, _):
        argv = server.command("unshare", "--mount", "--propagation=private", "sh", "-c", _OVERLAYS)
        with child(argv, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline() == b"mounted\n"
            assert os.readlink(f"/proc/{holder.pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")  # noqa: PTH115
            yield ScratchHost(holder.pid, stand_ins)


def runner_archive(folder):
    """Laid out like GitHub's. Returns the options that name it."""
    content, archive = folder / "content", folder / "runner.tar.gz"
    (content / "bin").mkdir(parents=True)
    (content / "bin/runsvc.sh").write_text("#!/bin/sh\n")
    (content / "config.sh").write_text(_CONFIG)
    (content / "config.sh").chmod(0o755)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(content, ".")
    return ["--archive", archive, "--sha256", hashlib.sha256(archive.read_bytes()).hexdigest()]
