"""A SCPI instrument on a loopback socket, and a bench multimeter built on it.

Both follow the manuals as we read them. They show what the drivers do, not how an instrument behaves.
"""

import re
import socket
import threading
import time
from contextlib import suppress


class Refused(Exception):
    """Puts (code, text) in the error queue."""


def spelling(header):
    """`:INPut:MODE` matches its short form, its long form and, as on a Yokogawa, anything between."""

    def keyword(match):
        short, rest = match.groups()
        return short + "".join(f"(?:{letter}" for letter in rest) + ")?" * len(rest)

    escaped = header.lstrip(":").replace("*", r"\*").replace("?", r"\?")
    return re.compile(re.sub("([A-Z]+)([a-z]+)", keyword, escaped), re.IGNORECASE)


class Instrument:
    """A context manager that serves one client at a time, and keeps its state from one to the next."""

    undefined_header = (-113, "Undefined header")

    def __init__(self, commands, port=0):
        self._commands = [(spelling(header), header, action) for header, action in commands.items()]
        self.errors = []
        self.received = []
        """Every command that is not part of taking a reading."""
        self.silent = False
        """Set it, and the instrument hangs with its connection open."""
        self.killed = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", port))
        self._client = None
        self.port = self._listener.getsockname()[1]
        self.resource = f"TCPIP::127.0.0.1::{self.port}::SOCKET"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """Drops the connection and refuses new ones."""
        self.killed.set()
        for open_socket in (self._listener, self._client):
            with suppress(OSError, AttributeError):
                open_socket.shutdown(socket.SHUT_RDWR)
        self._thread.join(5)
        self._listener.close()

    def execute(self, message):
        replies = []
        for unit in filter(None, map(str.strip, message.split(";"))):
            name, _, argument = unit.partition(" ")
            if "?" not in message:
                self.received.append(unit)
            try:
                header, action = self._find(name.lstrip(":"))
                reply = action(argument.strip().upper()) if argument else action()
                if header.endswith("?"):
                    replies.append(self.reply(header, reply))
            except Refused as refusal:
                self.errors.append(refusal.args)
        return ";".join(replies)

    def reply(self, header, value):
        return str(value)

    def _find(self, name):
        for pattern, header, action in self._commands:
            if pattern.fullmatch(name):
                return header, action
        raise Refused(*self.undefined_header)

    def _serve(self):
        while not self.killed.is_set():
            with suppress(OSError):
                self._client, _ = self._listener.accept()
                with self._client as client, client.makefile("rb") as lines:
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while not self.killed.is_set() and (line := lines.readline()):
                        # Or each command that has no reply costs the client a delayed acknowledgement.
                        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                        reply = self.execute(line.decode("ascii"))
                        if reply and not self.silent:
                            client.sendall(reply.encode("ascii") + b"\r\n")


class Multimeter(Instrument):
    """`energy_j(start_s, end_s)` is the truth, between two instants of `time.monotonic()`."""

    def __init__(self, energy_j, volts=3.3, aperture_s=0.05):
        self._energy_j, self._volts = energy_j, volts
        self.aperture_s = aperture_s
        self.range_a = 3.0
        self.answer = None
        """While set, the reply to READ?."""
        super().__init__(
            {
                "*IDN?": lambda: "Keysight Technologies,34465A,MY00000001,A.03.01",
                "*CLS": lambda: self.errors.clear(),
                "SYSTem:ERRor?": lambda: '{:+d},"{}"'.format(*(self.errors or [(0, "No error")]).pop(0)),
                "CONFigure:CURRent:DC": self._choose_range,
                "CURRent:DC:RANGe?": lambda: f"{self.range_a:+.8E}",
                "READ?": self._read,
            }
        )

    def _choose_range(self, amps):
        if float(amps) > 3:
            raise Refused(-222, "Data out of range")
        self.range_a = next(offered for offered in (0.001, 0.01, 0.1, 1.0, 3.0) if offered >= float(amps))

    def _read(self):
        start_s, aperture_s = time.monotonic(), self.aperture_s
        self.killed.wait(aperture_s)
        amps = self._energy_j(start_s, start_s + aperture_s) / aperture_s / self._volts
        return self.answer or f"{9.9e37 if amps > 1.2 * self.range_a else amps:+.8E}"
