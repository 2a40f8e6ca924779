"""The rig file's keys that brokers share, and the listeners that they name."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pytest_mqtls.errors import BadInput
from pytest_mqtls.roles import Section
from pytest_mqtls.workloads.scenario import Tls

ListenerName = Literal[
    "plain", "rsa2048", "rsa3072", "p256", "rsa2048_mutual", "rsa3072_mutual", "p256_mutual"
]
LISTENERS: tuple[ListenerName, ...] = get_args(ListenerName)
MUTUAL = "_mutual"
"""Ends the name of a listener that requires a client certificate."""
_SET_BY_THE_RIG = {
    "listener port bind_address bind_interface protocol socket_domain": "use address, listen and ports",
    "allow_anonymous password_file per_listener_settings": "use the keys username and password_env",
    "cafile capath certfile keyfile require_certificate psk_hint": "use the keys ca, certificate and key",
    "user log_dest log_type connection_messages": "the rig needs to stop the broker and to read its log",
    "allow_zero_length_clientid": "the virtual rig logs in without a client id",
    "persistence": "each run must start with an empty broker",
    "include_dir": "give the lines of those files themselves",
}


def listener_for(tls: Tls | None) -> str:
    return "plain" if tls is None else tls.key_kind + (MUTUAL if tls.client_certificate else "")


def _address(text: str) -> str:
    if re.fullmatch(r"[0-9.]+", text):
        return str(ipaddress.IPv4Address(text))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,252}", text):
        raise ValueError("give an IPv4 address or a host name, without a scheme or a port")
    return text


def _username(text: str) -> str:
    if not text or ":" in text or not text.isprintable() or text != text.strip() or text.startswith("#"):
        raise ValueError("a user name is printable, has no colon, and starts with neither a space nor #")
    return text


def _extra_lines(given: object) -> object:
    """Takes a list of lines or one text of several, as pasted from a mosquitto.conf."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError('give a list of lines, as in ["max_keepalive 120"]')
    lines = [line.strip() for text in texts for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    for line in lines:
        name = line.split()[0]
        if not line.replace("\t", " ").isprintable():
            raise ValueError(f"the line for {name!r} holds a character that cannot be printed; type it again")
        for names, advice in _SET_BY_THE_RIG.items():
            if name in names.split():
                raise ValueError(f"{name} cannot be among the extra lines: {advice}")
    return lines


Address = Annotated[str, AfterValidator(_address)]
Port = Annotated[int, Field(ge=1, le=65535, strict=True)]


class Login(Section):
    username: Annotated[str, AfterValidator(_username)] | None = None
    password_env: str | None = None
    password_file: Path | None = None

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        return self

    def password(self, base: Path) -> str | None:
        """The user's own password, if the rig file says where it is."""
        if self.password_env:
            if not (secret := os.environ.get(self.password_env)):
                raise BadInput(f"set {self.password_env} to the broker's password, as password_env says")
            return secret
        if self.password_file:
            path = existing_file(base, self.password_file, "password_file")
            if not (secret := path.read_text(errors="replace").rstrip("\r\n")):
                raise BadInput(f"{path} is empty; it should hold the broker's password")
            return secret
        return None


class Served(Login):
    """A broker that the rig starts."""

    address: Address | None = None
    listen: ipaddress.IPv4Address | None = None
    ports: dict[ListenerName, Port] = Field(default_factory=dict)
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    extra_lines: Annotated[tuple[str, ...], BeforeValidator(_extra_lines)] = Field(default=(), max_length=200)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.address is None and (self.listen or self.ports):
            raise ValueError("listen and ports need address, which is where the device finds the broker")
        if self.address == "0.0.0.0":
            raise ValueError("address is where the device finds the broker; 0.0.0.0 belongs in listen")
        if self.address and not self.listen and not re.fullmatch(r"[0-9.]+|localhost", self.address):
            raise ValueError("address is a name, so also give listen, the IPv4 address to listen on")
        if len(set(self.ports.values())) < len(self.ports):
            raise ValueError("each listener in ports needs a port of its own")
        if len({self.ca is None, self.certificate is None, self.key is None}) > 1:
            raise ValueError("give ca, certificate and key together, or none of them")
        return self

    @property
    def bind(self) -> ipaddress.IPv4Address | None:
        """The address to listen on, or None if the broker has only unix sockets."""
        if self.address is None:
            return None
        return self.listen or ipaddress.IPv4Address(self.address.replace("localhost", "127.0.0.1"))


def existing_file(base: Path, path: Path, key: str) -> Path:
    found = base / path.expanduser()
    if not found.is_file() or not os.access(found, os.R_OK):
        raise BadInput(f"the broker's {key} is {found}, which is not a readable file")
    return found
