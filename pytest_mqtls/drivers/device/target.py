"""An ESP8266 that runs a user's own image."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pytest_mqtls.drivers.device import backtrace, sketch
from pytest_mqtls.drivers.device.board import Board
from pytest_mqtls.drivers.device.crashes import Crash, Watch, is_boot_noise
from pytest_mqtls.drivers.device.serial_line import Line, PortLost
from pytest_mqtls.errors import FirmwareFailure, MissingPart, PassingFault
from pytest_mqtls.roles import Broker, Build, Output
from pytest_mqtls.workloads.product import Product
from pytest_mqtls.workloads.scenario import Tls


class BoardTarget:
    def __init__(self, board: Board, broker: Broker, asleep_w: float | None) -> None:
        self.asleep_w = asleep_w
        self.floor_w: float | None = None
        self.reset_advice, self.wake_advice = "Check the reset line", "Wire GPIO16 to RST"
        self._board, self._broker = board, broker
        self._made: dict[str, sketch.Sketch] = {}
        self._loaded = ""
        self._line: Line | None = None
        self._watch: Watch | None = None

    def make(self, product: Product, build: Build) -> str:
        log = self._board.log
        log.hide(*sketch.secrets_of(product.build or ""))
        for tls in (None, Tls("ecdhe-rsa"), Tls("ecdhe-ecdsa")):  # an existing broker may lack any of them
            with suppress(MissingPart):
                log.hide(self._broker.endpoint(tls).password)
        made = sketch.make(product, build, log.in_words)
        if made.elf or made.image.hash not in self._made:
            self._made[made.image.hash] = made
        return made.image.hash

    def load(self, image: str) -> bool:
        self._board.hold(self._made[image].image)
        self._loaded = image
        # Whatever else uses the board, flashing included, opens the port anew.
        before, self._line = self._line, self._board.line
        if self._line is not before:
            self._board.log.note(f"running the image {image}")
            self._watch = Watch(self._line)
        return self._line is not before

    def reset(self) -> float:
        assert self._line is not None
        self._watch = Watch(self._line)
        with self._explained():
            return self._line.reset()

    def listen(self) -> list[Output]:
        assert self._line is not None
        assert self._watch is not None
        with self._explained():
            chunks = self._watch.chunks(self._line.clock())
            return [Output(chunk.data, chunk.arrived_s, is_boot_noise(chunk)) for chunk in chunks]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PortLost as lost:
            self._board.forget()
            raise PassingFault(f"{lost}; {self._board.see_log}") from None
        except Crash as crash:
            made = self._made[self._loaded]
            error = self._board.blame(crash, made.image)
            if isinstance(error, FirmwareFailure):
                trace = backtrace.decoded(self._board.log.in_words(crash.dump), made.elf)
                error = FirmwareFailure(f"{error}\n{trace}".strip())
            raise error from None
