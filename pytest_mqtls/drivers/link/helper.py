#!/usr/bin/python3 -IS
"""mqtls-link: impairs the TCP traffic of a few ports on one interface. It alone runs with privilege.

    mqtls-link hold INTERFACE     takes requests on standard input, and undoes everything when that closes
    mqtls-link clear INTERFACE    undoes what a killed `hold` left

Requests and answers are lines of JSON. An answer with "error" is the last.

    {"format": 1, "kind": "netem" or "nftables", "ports": [...]}     first, and only then
    {"loss", "burst_packets", "delay_ms", "jitter_ms", "rate_mbit_s"}    sets these; answers with the counts
    {}                                                               answers with the counts

Up is what arrives for those ports, and down is what leaves from them. This file is installed by itself, so it
imports only the standard library. Nothing but checked numbers and the interface's name reaches a command.
"""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

FORMAT = 1
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGES = {"ip": "iproute2", "tc": "iproute2", "nft": "nftables", "ethtool": "ethtool"}
LIMITS = {
    "loss": (0, 1),
    "burst_packets": (1, 1e3),
    "delay_ms": (0, 1e4),
    "jitter_ms": (0, 1e4),
    "rate_mbit_s": (0, 1e5),
}
UNIMPAIRED = {name: float(low) for name, (low, _) in LIMITS.items()}
MAX_PORTS = 64
SSH_PORT = 22


class Refused(Exception):
    pass


def installed(program: str) -> str | None:
    return shutil.which(program, path=PATH)


def run(program: str, *arguments: str, script: str = "") -> str:
    if (path := installed(program)) is None:
        raise Refused(
            f"{program} is not installed; on Debian or Ubuntu: sudo apt-get install {PACKAGES[program]}"
        )
    done = subprocess.run(
        [path, *arguments], input=script, capture_output=True, text=True, env={"PATH": PATH}, timeout=30
    )
    if done.returncode:
        raise Refused(f"{program} failed: {' '.join(done.stderr.split())}")
    return done.stdout


class Interface:
    """While it is held, it neither merges nor bundles packets, or one drop would lose dozens."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,14}", name, re.ASCII):
            raise Refused(f"{name!r} is not the name of an interface")
        try:
            self.name, self.index = name, socket.if_nametoindex(name)
        except OSError:
            known = ", ".join(name for _, name in socket.if_nameindex())
            raise Refused(f"there is no interface {name}; this host has {known}") from None

    def note(self) -> str:
        """Says how it is set now. The note is kept in the kernel beside our rules, for `clear`."""
        (link,) = json.loads(run("ip", "-j", "-d", "link", "show", "dev", self.name))
        merges = "generic-receive-offload: on" in run("ethtool", "-k", self.name)
        return f"mqtls gso_max_segs={link['gso_max_segs']} gro={'on' if merges else 'off'}"

    def unbundle(self) -> None:
        self.restore("mqtls gso_max_segs=1 gro=off")

    def restore(self, note: str) -> None:
        # Switching GSO off is not enough: TCP bundles regardless, and is cut up only after the qdisc.
        if found := re.fullmatch(r"mqtls gso_max_segs=(\d+) gro=(on|off)", note):
            run("ip", "link", "set", "dev", self.name, "gso_max_segs", found[1])
            run("ethtool", "-K", self.name, "gro", found[2])


class Netem:
    """netem shapes only what leaves, so what arrives takes a detour out of an ifb device."""

    ROOT, NETEM = "6d71:", "6d72:"

    def __init__(self, interface: Interface) -> None:
        self.interface, self.dev, self.ifb = interface, interface.name, f"mqtls{interface.index}"

    def set_up(self, ports: list[int]) -> None:
        # The kernel's own default qdiscs have no handle, and come back by themselves.
        if foreign := [qdisc for qdisc in self._qdiscs(self.dev) if qdisc["handle"] != "0:"]:
            raise Refused(
                f"{self.dev} already has someone else's qdisc ({foreign[0]['kind']} {foreign[0]['handle']}), "
                'which is left as it is; remove it, or set the link\'s kind to "nftables"'
            )
        note = self.interface.note()
        commands = [
            f"qdisc add dev {self.ifb} root handle {self.NETEM} netem",
            f"qdisc add dev {self.dev} root handle {self.ROOT} prio bands 2 priomap{' 0' * 16}",
            f"qdisc add dev {self.dev} parent {self.ROOT}2 handle {self.NETEM} netem",
            f"qdisc add dev {self.dev} ingress",
        ]
        tcp = "protocol ip prio 1 u32 match ip protocol 6 0xff match ip"
        for port in ports:
            commands += [
                f"filter add dev {self.dev} parent {self.ROOT} {tcp} sport {port} 0xffff flowid {self.ROOT}2",
                f"filter add dev {self.dev} parent ffff: {tcp} dport {port} 0xffff "
                f"action mirred egress redirect dev {self.ifb}",
            ]
        try:
            run("ip", "link", "add", self.ifb, "type", "ifb")
            with suppress(Refused):  # with an IPv6 address, it would send packets of its own, and count them
                run("ip", "link", "set", "dev", self.ifb, "addrgenmode", "none")
            run("ip", "link", "set", "dev", self.ifb, "alias", note, "up")
            run("tc", "-batch", "-", script="\n".join(commands) + "\n")
        except Refused as error:
            if not re.search(
                r"unknown|not found|not supported|No such file|Failed to load", str(error), re.I
            ):
                raise
            raise Refused(
                "this kernel lacks one of the modules sch_netem, sch_prio, sch_ingress, cls_u32, act_mirred "
                f'and ifb; install them, or set the link\'s kind to "nftables", for loss alone ({error})'
            ) from None

    def set(self, wanted: dict[str, float]) -> None:
        loss, burst = wanted["loss"], wanted["burst_packets"]
        model = f"random {100 * loss:.6f}%"
        if burst > 1 and 0 < loss <= burst / (burst + 1):  # beyond that, random runs are longer than asked
            model = f"gemodel {100 * loss / (1 - loss) / burst:.6f}% {100 / burst:.6f}% 100% 0%"
        # A full queue would drop packets that count as loss, so the limit is out of reach.
        netem = (
            f"handle {self.NETEM} netem limit 100000 loss {model} rate {wanted['rate_mbit_s'] * 1e6:.0f}bit "
            f"delay {wanted['delay_ms'] * 1e3:.0f}us {wanted['jitter_ms'] * 1e3:.0f}us"
        )
        places = (f"{self.ifb} root", f"{self.dev} parent {self.ROOT}2")
        run("tc", "-batch", "-", script="".join(f"qdisc change dev {place} {netem}\n" for place in places))

    def counts(self) -> dict[str, int]:
        counts = {}
        for way, dev in (("up", self.ifb), ("down", self.dev)):
            ours = [qdisc for qdisc in self._qdiscs(dev) if qdisc["handle"] == self.NETEM]
            if not ours:
                raise Refused(f"something removed the netem qdisc from {dev}")
            counts[f"{way}_packets"] = ours[0]["packets"] + ours[0]["qlen"] + ours[0]["drops"]
            counts[f"{way}_dropped"] = ours[0]["drops"]
        return counts

    def remove(self) -> list[str]:
        """The ifb is made first and removed last, so it stands for all the rest."""
        links = json.loads(run("ip", "-j", "link", "show", "type", "ifb"))
        ours = [link for link in links if link.get("ifname") == self.ifb]
        if not ours:
            return []
        kinds = {qdisc["handle"]: qdisc["kind"] for qdisc in self._qdiscs(self.dev)}
        if kinds.get("ffff:") == "ingress" and (
            self.ROOT in kinds or self.ifb in run("tc", "filter", "show", "dev", self.dev, "ingress")
        ):
            run("tc", "qdisc", "del", "dev", self.dev, "ingress")
        if self.ROOT in kinds:
            run("tc", "qdisc", "del", "dev", self.dev, "root")
        self.interface.restore(ours[0].get("ifalias", ""))
        run("ip", "link", "del", self.ifb)
        return [f"removed netem from {self.dev}"]

    def _qdiscs(self, dev: str) -> Any:
        return json.loads(run("tc", "-s", "-j", "qdisc", "show", "dev", dev))


class Nftables:
    COUNTERS = ("up_packets", "up_dropped", "down_packets", "down_dropped")
    # A drop on the way out is reported to the local TCP, which sends again at once: that is no loss.
    # A packet forwarded to an interface that does not exist is gone without a word.
    NOWHERE = 2**31 - 1

    def __init__(self, interface: Interface) -> None:
        self.interface, self.name = interface, f"mqtls{interface.index}"
        self.table = f"netdev {self.name}"

    def set_up(self, ports: list[int]) -> None:
        dev, note = self.interface.name, self.interface.note()
        script = f"""
            table {self.table} {{
                comment "{note}"
                set ports {{ type inet_service; elements = {{ {", ".join(map(str, ports))} }}; }}
                {"".join(f"counter {name} {{ }}; " for name in self.COUNTERS)}
                chain up {{ type filter hook ingress device "{dev}" priority 0; }}
                chain down {{ type filter hook egress device "{dev}" priority 0; }}
            }}
        """
        try:
            run("nft", "-f", "-", script=script + self._rules(0))
        except Refused as error:
            if not re.search(r"not supported|No such file|unknown chain hook", str(error)):
                raise
            raise Refused(
                "loss by nftables needs Linux 5.17 or later, with nft_numgen and nft_fwd_netdev; "
                f'or set the link\'s kind to "netem" ({error})'
            ) from None

    def set(self, wanted: dict[str, float]) -> None:
        if {**wanted, "loss": 0} != UNIMPAIRED:
            raise Refused("nftables gives independent loss and nothing else")
        run("nft", "-f", "-", script=self._rules(wanted["loss"]))

    def counts(self) -> dict[str, int]:
        listed = json.loads(run("nft", "-j", "list", "table", "netdev", self.name))["nftables"]
        return {each["counter"]["name"]: each["counter"]["packets"] for each in listed if "counter" in each}

    def remove(self) -> list[str]:
        try:
            listed = run("nft", "list", "table", "netdev", self.name)
        except Refused:
            return []  # no such table, or no nftables at all
        note = re.search(r'comment "(.*)"', listed)
        self.interface.restore(note[1] if note else "")
        run("nft", "delete", "table", "netdev", self.name)
        return [f"removed the nftables rules from {self.interface.name}"]

    def _rules(self, loss: float) -> str:
        rules, millionths = "", round(loss * 1e6)
        chance = f"numgen random mod 1000000 < {millionths}" if millionths < 1e6 else ""
        for way, port, verdict in (("up", "dport", "drop"), ("down", "sport", f"fwd to {self.NOWHERE}")):
            rules += (
                f"flush chain {self.table} {way}\n"
                f"add rule {self.table} {way} tcp {port} @ports counter name {way}_packets "
                f"{chance} counter name {way}_dropped {verdict}\n"
            )
        return rules


KINDS: dict[str, type[Netem] | type[Nftables]] = {"netem": Netem, "nftables": Nftables}


@contextmanager
def sole_user(interface: Interface) -> Iterator[bool]:
    """An abstract socket is a lock that belongs to the network namespace and dies with its holder."""
    with socket.socket(socket.AF_UNIX) as lock:
        for _ in range(40):  # the helper of a run that was just killed is still tidying up
            try:
                lock.bind(f"\0mqtls-link-{interface.index}")
                break
            except OSError:
                time.sleep(0.05)
        yield bool(lock.getsockname())


def remove_all(interface: Interface) -> list[str]:
    return [line for kind in KINDS.values() for line in kind(interface).remove()]


def requests() -> Iterator[dict[str, Any]]:
    while line := sys.stdin.readline(4096):
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise Refused("a request is one line of JSON")
        yield request


def checked_opening(request: dict[str, Any]) -> tuple[str, list[int]]:
    if request.get("format") != FORMAT:
        raise Refused("the installed mqtls-link is from another version; run runner/setup again")
    kind, ports = request.get("kind"), request.get("ports")
    if not isinstance(kind, str) or kind not in KINDS:
        raise Refused(f"kind must be one of {', '.join(KINDS)}")
    if not isinstance(ports, list) or not 1 <= len(ports) <= MAX_PORTS:
        raise Refused(f"give 1 to {MAX_PORTS} ports")
    if not all(type(port) is int and 1 <= port <= 65535 and port != SSH_PORT for port in ports):
        raise Refused(f"a port is a number from 1 to 65535, and not SSH's, {SSH_PORT}")
    return kind, sorted(set(ports))


def checked_conditions(request: dict[str, Any]) -> dict[str, float]:
    if request.keys() != LIMITS.keys():
        raise Refused(f"conditions are {', '.join(LIMITS)}")
    for name, (low, high) in LIMITS.items():
        if type(request[name]) not in (int, float) or not low <= request[name] <= high:
            raise Refused(f"{name} must be a number from {low:g} to {high:g}")
    return request


def answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def hold(interface: Interface) -> None:
    incoming = requests()
    kind, ports = checked_opening(next(incoming, {}))
    link = KINDS[kind](interface)
    with sole_user(interface) as alone:
        if not alone:
            raise Refused(f"another run is impairing {interface.name}; wait for it to end")
        remove_all(interface)
        try:
            link.set_up(ports)
            interface.unbundle()
            link.set(UNIMPAIRED)
            answer()
            for request in incoming:
                if request:
                    link.set(checked_conditions(request))
                answer(**link.counts())
        finally:
            on_signals(signal.SIG_IGN)
            link.remove()


def clear(interface: Interface) -> None:
    with sole_user(interface) as alone:
        answer(removed=remove_all(interface) if alone else [])


def on_signals(handler: Any) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, handler)


def main(arguments: list[str]) -> int:
    actions = {"hold": hold, "clear": clear}
    if len(arguments) != 2 or arguments[0] not in actions:
        print(__doc__, file=sys.stderr)
        return 2
    on_signals(lambda number, _frame: sys.exit(128 + number))
    try:
        actions[arguments[0]](Interface(arguments[1]))
    except (Refused, subprocess.TimeoutExpired) as error:
        answer(error=str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
