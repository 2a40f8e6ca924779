"""An emulated ESP8266 or ESP32: flash, reset, the ROM, and whatever program was flashed.

Each boot is a new process, so a deep sleep loses all but RTC memory and the flash. The program finds the UART
on its standard input and output, and the rest in its environment (see `_environment`). To sleep, it writes
an event to `power_fd` and exits with SLEPT. Any other end is a crash, and the chip boots again.
"""

import itertools
import os
import random
import signal
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address

from pytest_mqtls.system.processes import child
from pytest_mqtls.virtual.host import costs
from tests.support.bench import esp32, image
from tests.support.bench.loader import FLASH_BYTES, Loader
from tests.support.bench.power import ASLEEP, AWAKE, OFF, Power

BAUD, ROM_BAUD = 115_200, 74_880
SLEPT = 10
SSID, PASSWORD = "bench-access-point", "bench-wifi-passphrase"
_STORE = 0xFB000
_RTC_BYTES = 512
_GREETING = "\r\n ets Jan  8 2013,rst cause:2, boot mode:({},6)\r\n\r\n"
_DUMP = """\r
--------------- CUT HERE FOR EXCEPTION DECODER ---------------\r
{}\r
epc1=0x40201020 epc2=0x00000000 epc3=0x00000000 excvaddr=0x00000000 depc=0x00000000\r
\r
>>>stack>>>\r
\r
ctx: cont\r
sp: 3ffffde0 end: 3fffffd0 offset: 0160\r
3fffff40:  3fffdad0 00000000 3ffee54c 40201a2c\r
<<<stack<<<\r
"""
_ESP32_GREETING = (
    "ets Jul 29 2019 12:21:46\r\n\r\nrst:0x1 (POWERON_RESET),boot:0x1{} (SPI_FAST_FLASH_BOOT)\r\n"
)
_ESP32_DUMP = """\
Guru Meditation Error: Core  1 panic'ed (LoadProhibited). Exception was unhandled.\r
\r
Core  1 register dump:\r
PC      : 0x400d1014  PS      : 0x00060830  A0      : 0x800d1a2c  A1      : 0x3ffb2250\r
\r
Backtrace: 0x400d1014:0x3ffb2250 0x400d1a29:0x3ffb2270\r
\r
ELF file SHA256: 0000000000000000\r
\r
Rebooting...\r
"""


@dataclass(frozen=True)
class Model:
    """Quicker than a board by default, so that a period of half a second is enough."""

    rom_s: float = 0.02
    """From the reset until the firmware's clock starts."""
    boot_s: float = 0.04
    """From the reset until the firmware runs."""
    join_s: float = 0.06
    """The median of a log-normal distribution."""
    join_spread: float = 0.1
    cpu_mhz: float = 200
    cycles_per_instruction: float = 1.0
    seed: int | None = None
    """With one, each cycle draws the join time and the losses that a virtual device would."""
    loss: float = 0.0
    """In the radio itself, apart from the rig's link."""
    round_trip_s: float = 0.0
    pcap: str = ""
    awake_ma: float = 70
    idle_ma: float = 15
    sleep_ma: float = 4
    """As on a NodeMCU at 3.3 V, whose regulator and USB adapter stay on."""
    board_ma: float = 0
    """Is added to each of those three currents. With 9, the board sleeps as a clone of the D1 mini does."""
    chip: str = "esp8266"
    diode: bool = True
    """With a plain wire from D0 to RST in its place, the adapter cannot reset a sleeping ESP8266."""
    wakes: bool = True
    """Some clones never wake from deep sleep by themselves."""
    own_usb: bool = False
    """The port belongs to the chip, and is gone while the chip sleeps or is off."""

    @property
    def currents_ma(self):
        return [self.board_ma + ma for ma in (self.awake_ma, self.idle_ma, self.sleep_ma)]


class Flash:
    def __init__(self):
        self.fd = os.memfd_create("flash")
        self.writes = 0
        self.stuck = None
        """The address of a byte that is wrong whatever is written to it."""
        os.write(self.fd, b"\xff" * FLASH_BYTES)

    def read(self, address, size):
        return os.pread(self.fd, min(size, FLASH_BYTES), address)

    def write(self, address, data):
        self.writes += 1
        os.pwrite(self.fd, data[: max(0, FLASH_BYTES - address)], address)
        if self.stuck is not None and address <= self.stuck < address + len(data):
            self.corrupt(self.stuck)

    def corrupt(self, address):
        os.pwrite(self.fd, bytes([self.read(address, 1)[0] ^ 1]), address)


class Chip:
    """A context manager. It is off until `start`. Without an interface, Wi-Fi never joins."""

    def __init__(self, model=None, address="10.77.0.2", interface=None):
        self.model = model or Model()
        self.mac = b"\x02\x00" + IPv4Address(address).packed  # no maker's: it is locally administered
        self.flash, self.power = Flash(), Power(*self.model.currents_ma)
        self.powered, self.asleep = True, False
        self.port_present = lambda present: None
        """Is told when a port of the chip's own would come and go."""
        self.transmit = lambda data, baud: None
        """Takes what the UART sends. The loader's rate is None, since it follows the host's."""
        self.receive = self._ignore
        self._address = int(IPv4Address(address))
        self._interface = socket.if_nametoindex(interface) if interface else 0
        self._rtc = os.memfd_create("rtc")
        self._costs = {f"cost_{name}": count for name, count in costs.instructions().items()}
        self._thread = self._process = None
        self._stopping = threading.Event()
        self.lose_power()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.power.close()
        os.close(self._rtc)
        os.close(self.flash.fd)

    def stop(self):
        """Holds it in reset. RTC memory is kept, as with the RST pin."""
        self._stopping.set()
        self.signal(signal.SIGKILL)
        if self._thread:
            self._thread.join()
        self._thread, self.receive = None, self._ignore
        self.asleep = False
        self.power.enter(ASLEEP if self.powered else OFF)

    def lose_power(self):
        self.stop()
        os.pwrite(self._rtc, os.urandom(_RTC_BYTES), 0)

    def switch(self, on):
        """Its supply, where that is not the adapter's."""
        self.powered = on
        if on:
            self.start()
        else:
            self.lose_power()
            self.port_present(False)

    def start(self, *, loader=False):
        self.stop()
        self._stopping.clear()
        if not self.powered:
            return
        if loader:
            self.power.enter(AWAKE)
            self._greet(1)
            answer = Loader(self.flash, self.mac, lambda data: self.transmit(data, None), self.model.chip)
            self.receive = answer.receive
        else:
            self._thread = threading.Thread(target=self._live, daemon=True)
            self._thread.start()

    def signal(self, number):
        """SIGSEGV is a crash, SIGPROF the software watchdog, and SIGSTOP a hang."""
        if process := self._process:
            process.send_signal(number)

    def _ignore(self, data):
        pass

    def _greet(self, mode):
        if self.model.chip == "esp8266":
            self.transmit(_GREETING.format(mode).encode(), ROM_BAUD)
        else:
            self.transmit(_ESP32_GREETING.format(mode).encode(), BAUD)

    def _program(self):
        start = 0 if self.model.chip == "esp8266" else esp32.booted_address(self.flash.read, self.model.chip)
        return None if start is None else image.unpack(lambda at, size: self.flash.read(start + at, size))

    def _dump(self, status):
        if self.model.chip != "esp8266":
            return _ESP32_DUMP
        return _DUMP.format(
            "Soft WDT reset\r\n\r\nException (4):" if status == -signal.SIGPROF else "Exception (28):"
        )

    def _live(self):
        for boot in itertools.count():
            if self._stopping.is_set():
                return
            woke_s, self.asleep = self.power.enter(AWAKE), False
            self.port_present(True)
            self._greet(3)
            program = self._program()
            if program is None:
                self.transmit(b"csum err\r\nets_main.c \r\n", ROM_BAUD)
                return
            status = self._run(program, woke_s, boot)
            if status == SLEPT:
                slept_s, _, span_s = self.power.events()[-1]
                self.asleep = True
                self.port_present(False)
                wakes = span_s and self.model.wakes
                self._stopping.wait(slept_s + span_s - time.monotonic() if wakes else None)
            elif not self._stopping.is_set():
                self.transmit(self._dump(status).encode(), BAUD)
                self._stopping.wait(self.model.boot_s)

    def _run(self, program, woke_s, boot):
        uart, far = socket.socketpair()
        with uart, far, os.fdopen(os.memfd_create("program"), "wb", buffering=0) as file:
            file.write(program)
            passed = (file.fileno(), self._rtc, self.flash.fd, self.power.fd)
            argv, environment = [f"/proc/self/fd/{file.fileno()}"], self._environment(woke_s, boot)
            with child(argv, stdin=far, stdout=far, pass_fds=passed, env=environment) as process:
                far.close()
                self._process, self.receive = process, lambda data: _send(uart, data)
                with suppress(ConnectionError):
                    while not self._stopping.is_set() and (data := uart.recv(4096)):
                        self.transmit(data, BAUD)
                if self._stopping.is_set():
                    process.kill()
                self.receive = self._ignore
                return process.wait()

    def _environment(self, woke_s, boot):
        model = self.model
        settings = {
            "clock_starts_s": woke_s + model.rom_s,
            "booted_s": woke_s + model.boot_s,
            "join_s": model.join_s,
            "join_spread": model.join_spread,
            "seed": random.getrandbits(48) if model.seed is None else model.seed,
            "cycles_before": max(boot - 1, 0),  # the first boot only takes the job
            "loss": model.loss,
            "round_trip_s": model.round_trip_s,
            "pcap": model.pcap,
            "instruction_us": model.cycles_per_instruction / model.cpu_mhz,
            "baud": BAUD,
            "rtc_fd": self._rtc,
            "flash_fd": self.flash.fd,
            "store": _STORE,
            "power_fd": self.power.fd,
            "interface": self._interface,
            "address": self._address,
            "ssid": SSID,
            "password": PASSWORD,
            **self._costs,
        }
        return {name: str(value) for name, value in settings.items()}


def _send(uart, data):
    with suppress(OSError):  # a UART drops what nobody reads
        uart.send(data, socket.MSG_DONTWAIT)
