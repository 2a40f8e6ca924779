"""What the runner sees of a product's cycles, whether it sleeps or stays connected."""

from dataclasses import dataclass, field
from typing import Protocol

from pytest_mqtls.roles import Broker, Clock, Inside, Message, Output, Target
from pytest_mqtls.runners.product.gaps import Bridged

_KEPT_OUTPUTS = 100_000


@dataclass(frozen=True)
class Wake:
    """One cycle. For firmware that stays connected, it is one period, all of which is awake."""

    start_s: float
    asleep_s: float
    end_s: float
    """The next wake or, where the rig wakes the board, the end of the glimpse of its sleep."""
    energies: dict[str, float]
    messages: list[Message]
    """Those that match the product's topic."""
    console: list[bytes]
    figures: dict[str, float] = field(default_factory=dict)
    """What an emulated chip tells of itself."""


class Cycles(Protocol):
    """Finds the cycles of the image that the board holds."""

    def warm_up(self) -> Wake:
        """Resets the board, whatever it was doing, and sees it through its start. No period is waited for."""

    def counted(self, count: int) -> list[Wake]: ...


class View:
    """The rig's parts, as one block of cycles uses them."""

    def __init__(self, target: Target, meter: Bridged, broker: Broker, clock: Clock) -> None:
        self.target, self.meter, self.clock = target, meter, clock
        self.inside: Inside | None = getattr(target, "inside", None)
        self.witness: Broker | Inside = self.inside or broker
        """Knows when each message came. In virtual time, only the chip does."""
        self.outputs: list[Output] = []

    def reset(self) -> float:
        released_s = self.target.reset()
        self.outputs.clear()
        return released_s

    def listen(self) -> None:
        self.outputs += self.target.listen()
        del self.outputs[:-_KEPT_OUTPUTS]

    def console(self, until_s: float) -> list[bytes]:
        """What has not been taken yet."""
        self.listen()
        texts = [output.text for output in self.outputs if output.time_s <= until_s]
        del self.outputs[: len(texts)]
        return texts

    def messages(self, topic: str, from_s: float, until_s: float) -> list[Message]:
        return [message for message in self.witness.messages(topic, from_s) if message.time_s < until_s]

    def figures(self, from_s: float, until_s: float) -> dict[str, float]:
        return self.inside.figures(from_s, until_s) if self.inside else {}
