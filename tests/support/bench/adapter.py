"""A USB serial adapter as on a NodeMCU, served by RFC 2217: DTR and RTS drive the chip's reset and GPIO0."""

import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

from serial.rfc2217 import PortManager


def misread(data, sent_baud, read_baud):
    """What a UART at one rate makes of bytes sent at another."""
    levels = [bit for byte in data for bit in (0, *(byte >> place & 1 for place in range(8)), 1)]
    step, at, heard = sent_baud / read_baud, 0.0, bytearray()
    while at < len(levels):
        if levels[int(at)]:
            at = int(at) + 1
            continue
        samples = (int(at + (1.5 + place) * step) for place in range(8))
        heard.append(sum((index >= len(levels) or levels[index]) << bit for bit, index in enumerate(samples)))
        at += 9.5 * step
    return bytes(heard)


class _Port:
    """What pyserial's server takes for a serial port."""

    baudrate, bytesize, parity, stopbits = 115_200, 8, "N", 1
    xonxoff = rtscts = break_condition = cts = dsr = ri = cd = dtr = rts = False

    def __init__(self, chip):
        self._chip, self._held = chip, False

    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if name not in ("dtr", "rts"):
            return
        if self._chip.asleep and not self._chip.model.diode:
            return
        if self.rts and not self.dtr:
            self._held = True
            self._chip.stop()
        elif self._held and not self.rts:  # a capacitor bridges the moment in which both are asserted
            self._held = False
            self._chip.start(loader=self.dtr)

    def reset_input_buffer(self):
        pass

    reset_output_buffer = reset_input_buffer


class Adapter:
    """A context manager. It powers the chip, and serves one client at a time."""

    def __init__(self, chip):
        self._chip = chip
        self._listener = self._client = self._thread = None
        self._port = _Port(chip)
        self._writing = threading.Lock()
        self._number = 0
        self._present = True
        chip.transmit = self._transmit
        if chip.model.own_usb:
            chip.port_present = self._come_or_go

    @property
    def url(self):
        return f"rfc2217://127.0.0.1:{self._number}"

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self._listener = socket.create_server(("127.0.0.1", self._number))
        self._number = self._listener.getsockname()[1]
        self._chip.start()
        self._thread = threading.Thread(target=self._serve, args=[self._listener], daemon=True)
        self._thread.start()

    def unplug(self):
        listener, self._listener = self._listener, None
        if listener:
            for open_socket in (listener, self._client):
                with suppress(OSError, AttributeError):
                    open_socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            listener.close()
            self._chip.lose_power()

    def _come_or_go(self, present):
        self._present = present
        if not present:
            with suppress(OSError, AttributeError):
                self._client.shutdown(socket.SHUT_RDWR)

    def _transmit(self, data, baud):
        if baud not in (None, self._port.baudrate):
            data = misread(data, baud, self._port.baudrate)
        self._write(data.replace(b"\xff", b"\xff\xff"))

    def _write(self, data):
        with self._writing, suppress(OSError, AttributeError):
            self._client.sendall(data)

    def _serve(self, listener):
        while self._listener:
            with suppress(OSError), listener.accept()[0] as client:
                if not self._present:
                    continue
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._client = client
                manager = PortManager(self._port, SimpleNamespace(write=self._write))
                while self._listener and (data := client.recv(65536)):
                    if payload := b"".join(manager.filter(data)):
                        self._chip.receive(payload)
            self._port.rts = self._port.dtr = False
