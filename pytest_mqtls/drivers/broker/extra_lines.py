"""The rig file's `extra_lines`: the user's own lines for Mosquitto's configuration."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_mqtls.drivers.broker.config import Configuration, Listener, Options
from pytest_mqtls.drivers.broker.settings import existing_file

# Mosquitto applies these to the listener above them alone, so each of ours gets a copy.
_OF_EVERY_LISTENER = {
    "max_connections",
    "max_qos",
    "max_topic_alias",
    "mount_point",
    "use_username_as_clientid",
}
_OF_TLS_LISTENERS = {"ciphers", "ciphers_tls1.3", "dhparamfile", "tls_version"}
_OF_MUTUAL_LISTENERS = {"crlfile", "use_identity_as_username", "use_subject_as_username"}
_FILES = {"acl_file", "crlfile", "dhparamfile"}


def read(lines: Sequence[str], base: Path) -> Options:
    options = []
    for line in lines:
        name, value = [*line.split(maxsplit=1), ""][:2]
        options.append((name, existing_file(base, Path(value), name) if name in _FILES else value))
    return options


def max_keep_alive_s(lines: Sequence[str]) -> int:
    """From version 2.0.12, Mosquitto holds the rig's own clients to this limit too."""
    found = re.findall(r"^max_keepalive\s+([0-9]{1,5})\b", "\n".join(lines), re.MULTILINE)
    return min(int(found[-1]), 65535) if found else 0


def digest(extra: Options) -> str:
    """For the broker's identity, which is published, whereas a line may hold a secret."""
    contents = [(name, value.read_bytes() if isinstance(value, Path) else value) for name, value in extra]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:12]


def added_to(configuration: Configuration, extra: Options) -> Configuration:
    def extended(listener: Listener) -> Listener:
        options, applies = dict(listener.options), set(_OF_EVERY_LISTENER)
        if "certfile" in options:
            applies |= _OF_TLS_LISTENERS
        if "require_certificate" in options:
            applies |= _OF_MUTUAL_LISTENERS
        options.update((name, value) for name, value in extra if name in applies)
        return replace(listener, options=list(options.items()))

    per_listener = _OF_EVERY_LISTENER | _OF_TLS_LISTENERS | _OF_MUTUAL_LISTENERS
    general = [*configuration.options, *(option for option in extra if option[0] not in per_listener)]
    return replace(configuration, listeners=list(map(extended, configuration.listeners)), options=general)
