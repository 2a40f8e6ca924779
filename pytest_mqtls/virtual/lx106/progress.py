"""How far a wake got, and what it waited for in vain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_mqtls.virtual.lx106.results import Event
from pytest_mqtls.workloads.board import Board

WATCHED = {
    "__digitalRead": ("pin", True),
    "pulseIn": ("pulse", True),
    "_ZN14HardwareSerial9availableEv": ("uart", False),
    "_ZN14HardwareSerial4readEv": ("uart", False),
    "_ZN14SoftwareSerial9availableEv": ("software_serial", False),
    "_ZN15EspSoftwareSerial8UARTBase9availableEv": ("software_serial", False),
    "_ZN8SPIClass8transferEh": ("spi", False),
    "_ZN7OneWire5resetEv": ("one_wire", False),
    "_ZN3DHT4readEb": ("dht", False),
    "_ZN11EEPROMClass5beginEj": ("settings", False),
    "_ZN2fs2FS4openEPKcS2_": ("settings", False),
    "_ZN19ESP8266WiFiSTAClass16beginSmartConfigEv": ("provisioning", False),
    "_ZN19ESP8266WiFiSTAClass14beginWPSConfigEv": ("provisioning", False),
}
"""Functions of the core and of common libraries: the clue that a call is, and whether it names a pin."""

_STAGES = {
    "boot": "had not finished booting",
    "setup": "never tried to join",
    "scan": "scanned but did not join",
    "association": "found the access point but did not join",
    "dhcp": "associated but got no address",
    "joined": "joined",
    "tcp": "joined and dialled {detail}",
    "tls": "joined and began a TLS handshake",
    "mqtt": "joined and sent CONNECT",
    "connected": "connected to the broker",
    "publish": "published",
}
_RANKS = {kind: rank for rank, kind in enumerate(_STAGES)}
_FOR_THE_RIG = "build it with the header from `mqtls certs --header`, which has the rig's name and CA"
# BearSSL's error codes
_TLS_ERRORS = {
    53: "it does not know the date, so it cannot check the broker's certificate: set its clock",
    54: "it takes the broker's certificate for expired or not yet valid: check its clock",
    56: f"it rejects the broker's certificate, since it expects another server's name: {_FOR_THE_RIG}",
    62: f"it rejects the broker's certificate, since it trusts only another CA or key: {_FOR_THE_RIG}",
}
_FATAL_ALERT = 256
_SCANNED_BUS = 8


@dataclass
class Progress:
    """Of one wake, with its restarts."""

    furthest: Event = field(default_factory=lambda: Event(0, "boot"))
    sleep: Event | None = None
    restarts: int = 0
    restarted_by: Sequence[int] = ()
    clues: dict[str, set[int]] = field(default_factory=dict)

    def note(self, event: Event) -> None:
        if _RANKS.get(event.kind, -1) >= _RANKS[self.furthest.kind]:
            self.furthest = event
        self.restarts += event.kind == "restart"
        if event.kind == "sleep":
            self.sleep = event

    def reached(self, kind: str) -> bool:
        return _RANKS[self.furthest.kind] >= _RANKS[kind]

    def stage(self) -> str:
        return _STAGES[self.furthest.kind].format(detail=self.furthest.detail)

    def network_hints(self, serves_portal: bool) -> Iterator[str]:
        clues = self.clues
        if not self.reached("joined"):
            if "no_access_point" in clues:
                yield "the rig file says that there is no access point"
            elif "bad_address" in clues:
                yield "the static address that it set is no address"
            elif "provisioning" in clues:
                yield "it waits for a login by SmartConfig or WPS, which nobody sends"
            elif "no_ssid" in clues:
                yield "it asked to join, but knows no network's name"
            if serves_portal:
                yield "it runs an access point of its own, and nobody fills in a set-up page there"
        elif not self.reached("tcp"):
            yield "it never opened a TCP connection"
        elif not self.reached("publish"):
            yield from self._broker_hints()
        if not self.reached("tcp") and "settings" in clues:
            yield "it reads saved settings from a flash that holds only what Board(flash=) gives it"

    def _broker_hints(self) -> Iterator[str]:
        clues = self.clues
        for port in sorted(clues.get("not_mqtt", ()))[:3]:
            yield f"it spoke something other than MQTT to port {port}, and only the broker can be reached"
        if "refused" in clues:
            yield "the broker is down and refuses connections"
        for code in sorted(clues.get("login_refused", ())):
            yield f"the broker refused its CONNECT with code {code}"
        for code in sorted(clues.get("tls_error", ())):
            if _FATAL_ALERT <= code < 2 * _FATAL_ALERT:
                yield f"the broker ended the TLS handshake with alert {code - _FATAL_ALERT}"
            else:
                yield _TLS_ERRORS.get(code, f"its TLS failed with BearSSL's error {code}")
        if "hung_up" in clues and not clues.keys() & {"not_mqtt", "login_refused", "tls_error"}:
            yield "the broker hung up on it; the broker's log says why"

    def board_hints(self, board: Board, has_console_input: bool) -> Iterator[str]:
        clues = self.clues
        if addresses := sorted(clues.get("i2c", ())):
            listed = " or ".join(f"0x{address:02x}" for address in addresses)
            scanned = len(addresses) > _SCANNED_BUS
            yield "it scanned the I2C bus" if scanned else f"nothing answers at I2C address {listed}"
        if "uart" in clues and not has_console_input:
            yield "nothing answers on its UART"
        if "software_serial" in clues:
            yield "nothing answers on its software serial port"
        if "spi" in clues:
            yield "nothing answers on its SPI bus"
        if "one_wire" in clues and board.ds18b20 is None:
            yield "nothing answers on its 1-Wire bus, unless Board(ds18b20=) puts a sensor there"
        if "dht" in clues and board.dht is None:
            yield "no DHT answers"
        for pin in sorted(clues.get("pulse", ())):
            yield f"no pulse comes on GPIO{pin}"

    def unwired_pins(self, board: Board) -> list[int]:
        """Those that the firmware read, and that the board leaves to their pull-up."""
        return sorted(self.clues.get("pin", set()) - board.pins.keys())
