"""Mosquitto's folder for one run: its configuration, copies of its keys, and its unix sockets."""

import base64
import fcntl
import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_mqtls.drivers.broker.listeners import Offer
from pytest_mqtls.roles import Site
from pytest_mqtls.system.certificates import locked

MOSQUITTO_CONF = "mosquitto.conf"
OPENSSL_CONF = "openssl.cnf"

# The first three are the scenarios'. The rest are for sketches, down to the Arduino core's "basic" list.
_CIPHERS = (
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:AES128-GCM-SHA256:"
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:AES256-GCM-SHA384:AES128-SHA256:AES256-SHA256:AES128-SHA:AES256-SHA"
)
# The server's order decides. P-256 is last because a client must list it to get an ECDSA certificate,
# whichever curve it wants for the key exchange.
_OPENSSL = """\
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Groups = X25519:P-384:P-256
"""
# `user root` means "stay who you are": a process that changes user would no longer die with the run.
_GENERAL = """\
user root
persistence false
max_queued_messages 0
sys_interval 0
log_timestamp_format %Y-%m-%dT%H:%M:%S
"""
_HASH_ROUNDS = 101  # mosquitto_passwd's own; more would add to the time that a device takes to connect


def socket_path(folder: Path, listener: str) -> Path:
    return folder / f"{listener}.sock"


def write(folder: Path, offer: Offer, log_dest: str) -> None:
    def copy(source: Path, name: str) -> Path:
        return Path(shutil.copyfile(source, folder / name))

    # On a unix socket, TCP_NODELAY only earns a warning for each connection.
    lines = [_GENERAL, f"log_dest {log_dest}", f"set_tcp_nodelay {str(bool(offer.bind)).lower()}"]
    login = offer.endpoints["plain"]
    if login.username:
        passwords = folder / "passwords"
        passwords.touch(mode=0o600)
        passwords.write_text(f"{login.username}:{_hashed(login.password)}\n", encoding="utf-8")
        lines.append(f"password_file {passwords}")
    lines.append(f"allow_anonymous {'false' if login.username else 'true'}")
    for name, endpoint in offer.endpoints.items():
        tls = []
        if endpoint.credentials:
            tls = [
                f"certfile {copy(endpoint.credentials.server_certificate, f'{name}.pem')}",
                f"keyfile {copy(offer.server_keys[name], f'{name}.key')}",
                "tls_version tlsv1.2",
                f"ciphers {_CIPHERS}",
            ]
        if name in offer.client_cas:
            tls += [f"cafile {copy(offer.client_cas[name], f'{name}-ca.pem')}", "require_certificate true"]
        lines += ["", f"listener 0 {socket_path(folder, name)}", *tls]
        if offer.bind:
            lines += [f"listener {endpoint.port} {offer.bind}", *tls]
    (folder / MOSQUITTO_CONF).write_text("\n".join(lines) + "\n")
    (folder / OPENSSL_CONF).write_text(_OPENSSL)


def _hashed(password: str) -> str:
    """As mosquitto_passwd writes it, which a host that runs the broker in a container does not have."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _HASH_ROUNDS)
    return f"$7${_HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def rig_token(site: Site) -> str:
    """Marks what belongs to this rig."""
    return hashlib.sha256(os.fsencode(site.state.resolve())).hexdigest()[:10]


@contextmanager
def run_folder(site: Site) -> Iterator[Path]:
    """Private, and locked for as long as this process lives, which tells it from a killed run's."""
    with locked(site.state / "broker"):
        folder = Path(tempfile.mkdtemp(prefix=f"mqtls-{rig_token(site)}-", dir=_short_temp()))
        held = os.open(folder, os.O_RDONLY)
        fcntl.flock(held, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(held)


def in_use(folder: Path) -> bool:
    try:
        handle = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(handle)
    return False


def clear_folders(site: Site) -> list[str]:
    removed = []
    with locked(site.state / "broker"):
        for folder in _short_temp().glob(f"mqtls-{rig_token(site)}-*"):
            with suppress(OSError):  # its run has just ended, or it is another user's
                if not in_use(folder):
                    shutil.rmtree(folder)
                    removed.append(f"removed a broker's folder, {folder}")
    return removed


def _short_temp() -> Path:
    """A unix socket's path has 107 bytes at most, and Mosquitto's configuration cannot quote a space."""
    usual = tempfile.gettempdir()
    return Path(usual if re.fullmatch(r"[\w./-]{1,55}", usual, re.ASCII) else "/tmp")
