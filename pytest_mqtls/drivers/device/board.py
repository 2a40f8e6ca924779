"""An ESP8266 on a serial port, whatever firmware it runs: flashing, power and the line."""

import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from pytest_mqtls.drivers.device import commands
from pytest_mqtls.drivers.device.crashes import Crash
from pytest_mqtls.drivers.device.flasher import Flasher, FlasherFailed
from pytest_mqtls.drivers.device.images import Image
from pytest_mqtls.drivers.device.serial_line import PortLost, SerialLine
from pytest_mqtls.drivers.device.serial_log import SerialLog
from pytest_mqtls.errors import FirmwareFailure, MqtlsError, PassingFault, RigFault
from pytest_mqtls.roles import Section, Site

POWER_CYCLE_LIMIT_S = 60
PORT_RETURN_S = 15
"""After a power cycle, for USB to find the adapter again."""
_T = TypeVar("_T")


def _port(text: str) -> str:
    if not text.startswith(("/", "rfc2217://")) or not text.isprintable():
        raise ValueError("give a path such as /dev/ttyUSB0, or rfc2217://HOST:PORT")
    return text


def _mac(text: str) -> str:
    digits = text.lower().replace("-", ":")
    if len(digits) != 17 or digits[2::3] != ":" * 5 or digits.strip("0123456789abcdef:"):
        raise ValueError("write it as 5c:cf:7f:01:02:03")
    return bytes.fromhex(digits.replace(":", "")).hex(":")


class BoardSettings(Section):
    port: Annotated[str, AfterValidator(_port)]
    mac: Annotated[str, AfterValidator(_mac)] | None = None
    baud: int = Field(115_200, ge=300, le=3_000_000)
    flash_baud: int = Field(460_800, ge=9600, le=3_000_000)
    power_cycle: str | None = Field(None, min_length=1)


class Board:
    def __init__(self, settings: BoardSettings, site: Site) -> None:
        self.log = SerialLog(site.logs / "serial.log", site.clock.now)
        self.mac = settings.mac or ""
        self._settings, self._site = settings, site
        self._flasher = Flasher(settings.port, settings.flash_baud, self.log.note)
        self._line: SerialLine | None = None
        self._holds: Image | None = None
        """Known only from this run's own flashing, and only while the port has not gone away."""

    @property
    def line(self) -> SerialLine:
        """Opened when needed. Flashing and `close` end it."""
        if self._line is None:
            self._line = SerialLine(self._settings.port, self._settings.baud, self._site.clock.now, self.log)
        return self._line

    def close(self) -> None:
        line, self._line = self._line, None
        if line:
            line.close()
            self.log.note("port closed")

    def forget(self) -> None:
        """After trouble. Whatever answers on the port next may be another board."""
        self.close()
        self._holds = None

    def identify(self) -> None:
        """Learns the MAC, unless the rig file gives it. `hold` checks it before it writes anything."""
        self.mac = self.mac or self._persist(self._flasher.mac)

    def hold(self, image: Image) -> bool:
        """Makes the flash hold the image. True if that took writing."""

        def attempt() -> bool:
            held, self._holds = self._holds, None
            if held is None:
                mac, same = self._flasher.compare(image)
                self._check_mac(mac)
                if same:
                    return False
            self._flasher.write(image)
            return True

        if self._holds == image:
            return False
        written = self._persist(attempt)
        self._holds = image
        return written

    def blame(self, crash: Crash, image: Image) -> MqtlsError:
        """A crash is the firmware's failure only if the flash still holds the firmware."""
        self.forget()
        if self.hold(image):
            return PassingFault(f"the board crashed with a corrupt flash, now written again; {self.see_log}")
        return FirmwareFailure(
            f"the firmware crashed: {crash}; {self.see_log}\n{self.log.in_words(crash.dump)}"
        )

    def power_cycle(self) -> bool:
        """False if the rig has no way to. Returns once the port is back."""
        if self._settings.power_cycle is None:
            return False
        self.forget()
        self.log.note("power cycle")
        done = commands.run(self._settings.power_cycle, POWER_CYCLE_LIMIT_S, self._site.base)
        if done.status != 0:
            why = "did not finish" if done.status is None else f"ended with status {done.status}"
            raise RigFault(f"the rig file's power_cycle command {why}: {done.last_lines(3)}")
        deadline_s = time.monotonic() + PORT_RETURN_S
        while True:
            try:
                return bool(self.line)
            except PortLost:
                if time.monotonic() > deadline_s:
                    raise
                time.sleep(0.2)

    @property
    def see_log(self) -> str:
        return f"the serial log is {self.log.path}"

    def _persist(self, attempt: Callable[[], _T]) -> _T:
        """Twice, and once more after a power cycle."""
        for tries in (1, 2, 3):
            self.close()
            try:
                return attempt()
            except FlasherFailed as failure:
                last = failure
            if tries == 3 or (tries == 2 and not self.power_cycle()):
                break
        _ = self.line  # if the port is what is wrong, this says how to mend it
        raise RigFault(f"{last}; {self.see_log}")

    def _check_mac(self, found: str) -> None:
        if self.mac not in ("", found):
            raise RigFault(
                f"the board on {self._settings.port} has the MAC {found}, not {self.mac}, and is left as it "
                "is; name the port by its link in /dev/serial/by-id, or correct `mac`"
            )
        self.mac = found
