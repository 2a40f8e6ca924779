"""Any chip of the ESP32 family that esptool knows, running a user's own firmware."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from pytest_mqtls.drivers.device import esp32_images
from pytest_mqtls.drivers.device.board import Board, BoardSettings
from pytest_mqtls.drivers.device.families import ESP32
from pytest_mqtls.drivers.device.flasher import esp32_chips
from pytest_mqtls.drivers.device.images import Image
from pytest_mqtls.drivers.device.serial_line import PortLost
from pytest_mqtls.drivers.device.target import ProductDevice
from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.roles import Broker, Device, Site

RUNS_SCENARIOS = False


def _chip(text: str) -> str:
    name, known = text.lower().replace("-", ""), [chip.name for chip in esp32_chips()]
    if name not in known:
        raise ValueError(f"esptool knows no {text!r}; choose from {', '.join(known)}")
    return name


class Settings(BoardSettings):
    chip: Annotated[str, AfterValidator(_chip)] | None = None
    """Without it, an image says which chip it is for, and esptool checks that against the board."""


class Esp32Board(Board):
    def __init__(self, settings: Settings, site: Site) -> None:
        super().__init__(settings, site, ESP32, settings.chip or "auto")
        self._named_chip = settings.chip
        if self.power.supplied and not settings.chip:
            raise BadInput(
                "a board that the rig supplies is powered only for an image that suits it, so name its chip "
                'in [device], as in chip = "esp32c3"'
            )

    def read_image(self, path: Path) -> Image:
        image = esp32_images.read(path)
        if self._named_chip not in (None, image.chip):
            raise BadInput(
                f"{path} is built for the {image.chip}, but the rig's board is an {self._named_chip}; "
                "build it for that chip, or correct `chip` in [device]"
            )
        return image

    def reset(self) -> float:
        """A chip's own USB port is gone while it sleeps, and then only its power can restart it."""
        try:
            released_s = self.line.reset()
        except PortLost as lost:
            if not lost.absent and not self.power.can_cycle:
                raise
            if not self.power.can_cycle:
                raise RigFault(
                    f"{lost}. To restart a board whose port is gone while it sleeps, the rig needs a PPK2 as "
                    "its supply, or `power_cycle` in [device]. Or else connect a USB serial adapter"
                ) from None
        else:
            self._unheard_resets = 0
            return released_s
        self._begin_anew()
        return self.power.cycle()


@contextmanager
def connect(settings: Settings, site: Site, broker: Broker) -> Iterator[Device]:
    with closing(Esp32Board(settings, site)) as board:
        facts = {"chip": settings.chip, "mac": settings.mac}
        yield ProductDevice("esp32", facts, settings, board, broker)
