"""An sshd on loopback, with keys and configuration of its own. It lets in the current user alone."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.system.processes import child, program


@dataclass(frozen=True)
class Sshd:
    """`ssh -F config name` logs in. So does xdist's `--tx "ssh=-F config name"`."""

    name: str
    config: Path
    port: int
    process: subprocess.Popen


@contextmanager
def sshd(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\n"
        f"HostKey {folder}/host_key\n"
        f"AuthorizedKeysFile {folder}/user_key.pub\n"
        f"AllowUsers {getpass.getuser()}\n"
        "AuthenticationMethods publickey\nStrictModes no\nPidFile none\nUsePAM no\n"
    )
    (folder / "ssh_config").write_text(
        f"Host *\nHostName 127.0.0.1\nPort {port}\n"
        f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking yes\nBatchMode yes\n"
    )
    if os.geteuid() == 0:
        # Root's sshd insists on this empty folder, which only the system's service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    log = folder / "sshd.log"
    log.touch()
    with child([program("sshd", "openssh-server"), "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        deadline = time.monotonic() + 20
        while "Server listening" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.01)
        yield Sshd("loopback", folder / "ssh_config", port, process)
