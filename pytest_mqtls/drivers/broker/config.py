"""Writes Mosquitto's configuration, for the device's broker and for the brokers of a load alike."""

import base64
import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

Put = Callable[[str, bytes], PurePath]
"""Writes a private file of this name where Mosquitto will run, and returns its path there."""
Options = Sequence[tuple[str, str | int | Path]]
"""Lines of the configuration, as name and value. A `Path` is a file here, of which Mosquitto gets a copy."""

_ALWAYS = (
    # This means "stay who you are". A process that changed its user would no longer die with the run.
    ("user", "root"),
    ("max_queued_messages", 0),
    ("sys_interval", 0),
    ("log_timestamp_format", "%Y-%m-%dT%H:%M:%S"),
)
_OPENSSL_HEAD = """\
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
"""
_HASH_ROUNDS = 101  # mosquitto_passwd's own; more would add to the time that a device takes to connect


@dataclass(frozen=True)
class Listener:
    port: int
    """0 for a unix socket, whose path is then the address."""
    address: str
    options: Options = ()


@dataclass(frozen=True)
class Invocation:
    """How to start Mosquitto on a configuration that has been written."""

    arguments: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Configuration:
    listeners: Sequence[Listener]
    username: str
    """Empty if anyone may connect."""
    password: str = field(repr=False)
    options: Options = field(default=(), repr=False)
    """They come last, and so override ours. Above the first listener, some would open port 1883 to all."""
    openssl: Mapping[str, str] = field(default_factory=dict)
    """Settings that Mosquitto has no option for. If there are any, the host's own do not apply."""
    log_dest: str = "stderr"

    def write(self, put: Put) -> Invocation:
        # On a unix socket, TCP_NODELAY only earns a warning for each connection.
        has_tcp = any(listener.port for listener in self.listeners)
        options = [*_ALWAYS, ("log_dest", self.log_dest), ("set_tcp_nodelay", str(has_tcp).lower())]
        options.append(("allow_anonymous", "false" if self.username else "true"))
        if self.username:
            login = f"{self.username}:{_hashed(self.password)}\n"
            options.append(("password_file", str(put("passwords", login.encode()))))
        for listener in self.listeners:
            options += [("listener", f"{listener.port} {listener.address}"), *listener.options]
        options += self.options

        files = dict.fromkeys(value for _, value in options if isinstance(value, Path))
        copies: dict[object, PurePath] = {
            file: put(f"file-{number}", file.read_bytes()) for number, file in enumerate(files)
        }
        text = "".join(f"{name} {copies.get(value, value)}\n" for name, value in options)
        variables = {}
        if self.openssl:
            settings = "".join(f"{name} = {value}\n" for name, value in self.openssl.items())
            variables["OPENSSL_CONF"] = str(put("openssl.cnf", (_OPENSSL_HEAD + settings).encode()))
        return Invocation(["-c", str(put("mosquitto.conf", text.encode()))], variables)


def _hashed(password: str) -> str:
    """The hash that mosquitto_passwd writes. A host that runs a container does not have that program."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _HASH_ROUNDS)
    return f"$7${_HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
