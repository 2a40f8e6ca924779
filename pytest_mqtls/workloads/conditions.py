"""What a link is asked to do to packets."""

from dataclasses import KW_ONLY, dataclass

from pytest_mqtls.workloads.base import fraction, number


@dataclass(frozen=True)
class Conditions:
    """What the link does in each direction. A field that is left as None comes from the rig file."""

    loss: float = 0.0
    _: KW_ONLY
    delay_ms: float | None = None
    jitter_ms: float | None = None
    rate_mbit_s: float | None = None

    def __post_init__(self) -> None:
        fraction("loss", self.loss)
        for name, low, high in (("delay_ms", 0, 1e4), ("jitter_ms", 0, 1e4), ("rate_mbit_s", 1e-3, 1e5)):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), low, high)
