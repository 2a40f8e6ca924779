"""Opens an instrument that speaks SCPI, and sends it commands."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from pydantic import Field

from pytest_mqtls.errors import RigFault
from pytest_mqtls.roles import Section


class VisaSettings(Section):
    resource: str = Field(min_length=1)
    baud_rate: int | None = Field(None, gt=0)


class Port(Protocol):
    """Both raise `RigFault` if the instrument does not respond in time."""

    def write(self, command: str) -> None: ...

    def query(self, command: str) -> str: ...


def numbers(reply: str, expected: int | None = None) -> list[float]:
    try:
        values = [float(field) for field in reply.split(",")]
    except ValueError:
        raise RigFault(f"the meter answered {reply[:80]!r} where numbers were expected") from None
    if expected not in (None, len(values)):
        raise RigFault(f"the meter answered {reply[:80]!r} where {expected} numbers were expected")
    return values


def send_checked(port: Port, command: str, error_query: str) -> None:
    """An instrument that refuses a command says so only when asked, and measures on as it was."""
    port.write(command)
    reply = port.query(error_query)
    if numbers(reply.partition(",")[0]) != [0]:
        raise RigFault(f"the meter refused {command!r}: {reply}")


@contextmanager
def _faults(doing: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pyvisa's back ends raise anything, a bare Exception included.
        cause = " ".join(str(error).split()).rstrip(".")
        raise RigFault(f"{doing}: {cause}. Check its power, its cable and `resource`{advice}") from error


class _VisaPort:
    def __init__(self, instrument: Any, resource: str) -> None:
        self._instrument = instrument
        self._resource = resource

    def write(self, command: str) -> None:
        with _faults(f"cannot reach the meter at {self._resource}"):
            self._instrument.write(command)

    def query(self, command: str) -> str:
        with _faults(f"no answer from the meter at {self._resource}"):
            return str(self._instrument.query(command)).strip()


@contextmanager
def open_port(settings: VisaSettings, timeout_s: float) -> Iterator[Port]:
    import pyvisa  # Slow to import, and most rigs never need it.

    serial: dict[str, Any] = {"baud_rate": settings.baud_rate} if settings.baud_rate else {}
    on_usb = settings.resource.upper().startswith("USB")
    advice = ". USB also needs libusb and a udev rule, which runner/setup installs" * on_usb
    with _faults(f"cannot open the meter at {settings.resource}", advice):
        # The manager is shared by the whole process: closing it would close every other meter.
        instrument = pyvisa.ResourceManager().open_resource(
            settings.resource,
            open_timeout=round(timeout_s * 1000),
            timeout=timeout_s * 1000,
            read_termination="\n",
            write_termination="\n",
            **serial,
        )
    try:
        yield _VisaPort(instrument, settings.resource)
    finally:
        with suppress(Exception):  # A meter that is gone has been reported already, if it was needed.
            instrument.close()
