"""Mosquitto on a host. Each trial gets a new one, so nothing of a process's luck sticks to a workload."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pytest_mqtls.drivers.host.host import Host, Process
from pytest_mqtls.errors import RigFault
from pytest_mqtls.roles import Site
from pytest_mqtls.runners.mqtt.generator.job import BRIDGE_STATE, IN_FLIGHT, TOPIC, Target, ahead
from pytest_mqtls.system import certificates
from pytest_mqtls.workloads.mqtt import MqttLoad
from pytest_mqtls.workloads.suites import key_kind

SERVER_NAME = "localhost"
"""Clients check the certificate against this, wherever they find the broker."""
USERNAME = "mqtls"

_START_S = 30
_BRIDGE_PROTOCOLS = {"3.1": "mqttv31", "3.1.1": "mqttv311", "5.0": "mqttv50"}
# `user root` means "stay who you are": root has already become nobody, except in a user namespace.
_GENERAL = (
    "user root",
    "allow_anonymous false",
    "set_tcp_nodelay true",
    "max_queued_messages 0",
    "sys_interval 0",
    "log_dest stderr",
)
# A bridge has no setting for its highest version or its curve, so its OpenSSL is told.
_BRIDGE_OPENSSL = """\
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
MaxProtocol = TLSv{version}
Groups = P-256
"""


class SuiteUnknown(RigFault):
    """The broker's OpenSSL does not have the suite."""


class Secrets:
    """Certificates, and a password for this run: a WebSocket listener ignores its bind address."""

    def __init__(self, site: Site) -> None:
        self.password = secrets.token_hex(16)
        self._site = site
        self._chains: dict[str, certificates.Chain] = {}

    def chain(self, suite: str) -> certificates.Chain:
        kind = key_kind(suite)
        if kind not in self._chains:
            self._chains[kind] = certificates.chain(
                self._site.state, kind, [SERVER_NAME, "127.0.0.1"], server="load"
            )
        return self._chains[kind]


@dataclass(frozen=True)
class Broker:
    host: Host
    process: Process

    def peak_bytes(self) -> int:
        self.process.require_running()
        status = self.host.get(f"/proc/{self.process.pid}/status").decode()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


class Installation:
    """Mosquitto and its files on one host. `log` gets the output of a broker whose run failed."""

    def __init__(self, host: Host, keys: Secrets, log: Path) -> None:
        self._host, self._secrets, self._log = host, keys, log
        self._program = host.program("mosquitto", "mosquitto")
        self._folder = host.folder("mosquitto", unprivileged=True)
        self._passwords = host.put(self._folder / "passwords", f"{USERNAME}:{keys.password}\n")
        host.run([host.program("mosquitto_passwd", "mosquitto"), "-U", self._passwords], unprivileged=True)
        version = re.search(r"version (\S+)", host.run([self._program, "-h"], check=False).output)
        self.version = f"Mosquitto {version[1] if version else 'of unknown version'}"

    @contextmanager
    def central(self, load: MqttLoad, listeners: Sequence[Target]) -> Iterator[Broker]:
        # The default of 20 would hold all publishers together to the window of the one subscriber.
        window = f"max_inflight_messages {max(IN_FLIGHT, ahead(load.payload_bytes))}"
        with self._serve(load, listeners, [window], {}) as broker:
            yield broker

    @contextmanager
    def site(self, load: MqttLoad, listener: Target, central_port: int) -> Iterator[Broker]:
        """With a bridge to a port on its own host."""
        lines = [
            "connection central",
            f"address 127.0.0.1:{central_port}",
            f"remote_username {USERNAME}",
            f"remote_password {self._secrets.password}",
            f"bridge_protocol_version {_BRIDGE_PROTOCOLS[load.mqtt]}",
            f"topic {TOPIC}/+ out {load.qos}",
            f"notification_topic {BRIDGE_STATE}",
            "cleansession true",
            "try_private false",
            "keepalive_interval 65535",
        ]
        env = {}
        if load.pinned_suite:
            ca = self._put("ca.pem", self._secrets.chain(load.pinned_suite).ca.read_bytes())
            lines.append(f"bridge_cafile {ca}")
            env["OPENSSL_CONF"] = str(
                self._put("openssl.cnf", _BRIDGE_OPENSSL.format(version=load.tls_version))
            )
        with self._serve(load, [listener], lines, env) as broker:
            yield broker

    def _put(self, name: str, data: bytes | str) -> PurePosixPath:
        return self._host.put(self._folder / name, data)

    def _tls(self, load: MqttLoad) -> list[str]:
        if load.pinned_suite is None:
            return []
        chain = self._secrets.chain(load.pinned_suite)
        return [
            f"certfile {self._put('server.pem', chain.server_certificate.read_bytes())}",
            f"keyfile {self._put('server.key', chain.server_key.read_bytes())}",
            f"{'ciphers' if load.tls_version == '1.2' else 'ciphers_tls1.3'} {load.pinned_suite}",
        ]

    @contextmanager
    def _serve(
        self, load: MqttLoad, listeners: Sequence[Target], more: list[str], env: dict[str, str]
    ) -> Iterator[Broker]:
        lines, tls = [*_GENERAL, f"password_file {self._passwords}"], self._tls(load)
        for listener in listeners:
            protocol = "mqtt" if listener.transport == "tcp" else listener.transport
            lines += [f"listener {listener.port} {listener.address}", f"protocol {protocol}", *tls]
        config = self._put("mosquitto.conf", "\n".join([*lines, *more, ""]))
        with self._host.start([self._program, "-c", config], env=env, unprivileged=True) as process:
            try:
                process.wait_for(" running\n", _START_S)
            except RigFault:
                if re.search("Unable to set TLS (1.3 )?cipher", process.output()):
                    raise SuiteUnknown(
                        f"the OpenSSL of the broker's {self.version} does not have it"
                    ) from None
                raise
            try:
                yield Broker(self._host, process)
            except SuiteUnknown:
                raise
            except RigFault:
                self._log.parent.mkdir(parents=True, exist_ok=True)
                with self._log.open("a") as log:
                    log.write(f"--- {load}\n{process.output()}")
                process.require_running()  # Its death explains more than what a client saw of it.
                raise
