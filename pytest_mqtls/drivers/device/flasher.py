"""esptool, as a subprocess: it is under the GPL, and must be killable."""

import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass

from pytest_mqtls.drivers.device import commands
from pytest_mqtls.drivers.device.images import Image
from pytest_mqtls.errors import RigFault
from pytest_mqtls.system.processes import Done

LIMIT_S = 60
"""Beside the time that the bytes take."""
_SLOWEST_BYTES_PER_S = 4000
# esptool sets a time-out before each command, and at that pyserial negotiates a remote port's settings
# again, which takes 0.1 s and makes every call last 25 s. The time-out is no concern of the far end's.
_LAUNCH = """\
import runpy
from serial.rfc2217 import Serial
Serial.timeout = Serial.timeout.setter(lambda port, seconds: setattr(port, "_timeout", seconds))
runpy.run_module("esptool", run_name="__main__", alter_sys=True)
"""
_PROGRESS = re.compile(r"^(Writing at|Connecting).*\n", re.MULTILINE)
_MAC = re.compile(r"MAC:\s+((?:[0-9a-f]{2}:){5}[0-9a-f]{2})")
_MISMATCH = re.compile(r"digest mismatch|MD5 of file does not match")
_MENDS = {
    "Failed to connect": "the board did not enter its loader; check the cable, DTR and RTS",
    "MD5 of file": "the flash does not keep what is written to it; lower flash_baud, or replace the board",
}


class FlasherFailed(RigFault):
    """Another try may work."""


@dataclass(frozen=True)
class Flasher:
    """The port must be closed. Each call ends with the board running what is in its flash."""

    port: str
    baud: int
    note: Callable[[str], None]

    def mac(self) -> str:
        return self._mac(self._run("--no-stub", "read-mac"))

    def compare(self, image: Image) -> tuple[str, bool]:
        """The board's MAC, and whether its flash holds the image, by a digest that the chip computes."""
        done = self._on_image("verify-flash", image)
        differs = bool(done.status and _MISMATCH.search(done.output))
        return self._mac(Done(0, done.stdout) if differs else done), not differs

    def write(self, image: Image) -> None:
        # Through the stub, esptool compares digests after writing. The ESP8266's ROM alone cannot.
        done = self._on_image("write-flash", image)
        self._mac(done)
        if "Hash of data verified" not in done.output:
            raise FlasherFailed("esptool wrote the image but did not verify it")

    def _on_image(self, action: str, image: Image) -> Done:
        # From a private copy of the bytes that were hashed.
        with tempfile.NamedTemporaryFile(suffix=".bin") as file:
            file.write(image.content)
            file.flush()
            return self._run("--baud", str(self.baud), action, "0x0", file.name, size=len(image.content))

    def _run(self, *arguments: str, size: int = 0) -> Done:
        argv = [sys.executable, "-P", "-c", _LAUNCH, "--chip", "esp8266", f"--port={self.port}", *arguments]
        done = commands.run(
            argv, LIMIT_S + size / _SLOWEST_BYTES_PER_S, variables={"NO_COLOR": "1", "COLUMNS": "1000"}
        )
        self.note(_PROGRESS.sub("", done.last_lines(200)))
        return done

    def _mac(self, done: Done) -> str:
        if done.status is None:
            raise FlasherFailed(f"esptool hung on {self.port}, and was killed")
        found = _MAC.search(done.output)
        if done.status or not found:
            fatal = re.search(r"error occurred: (.*)", done.output)
            said = fatal[1] if fatal else done.last_lines(1)
            mends = [mend for sign, mend in _MENDS.items() if sign in said]
            raise FlasherFailed(": ".join([f"esptool failed on {self.port}", *mends]) + f" ({said})")
        return found[1]
