"""What a section of the page is made of. Each kind of panel is drawn by the template's macro of its name.

Panels whose rows have names are laid out by the browser, so that long names wrap. The others are pictures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pytest_mqtls.report import plain
from pytest_mqtls.report.wording import Record

# After Okabe and Ito, who chose them to stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#59636e",
)  # fmt: skip
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY)
MOST_PANELS = 6
_TRANSPORTS = {"plain": GREY, "static-rsa": ORANGE, "ecdhe-rsa": BLUE, "ecdhe-ecdsa": GREEN}


def colour_of(transport: str) -> str:
    return _TRANSPORTS.get(transport.partition("+")[0], BLUE)


def words(metric: str) -> str:
    return plain.spelt(metric).replace("wire bytes", "bytes on the wire")


def heading(metric: str) -> str:
    return plain.capital(words(metric))


@dataclass(frozen=True)
class Picture:
    kind: ClassVar[str] = "picture"
    title: str
    subtitle: str
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Bar:
    name: str
    figure: Record
    colour: str = BLUE
    quantiles: Sequence[float] = ()
    """Least, quartiles and greatest of the single trials. With them, the bar is a box plot."""
    rank: int | None = None


@dataclass(frozen=True)
class Bars:
    kind: ClassVar[str] = "bars"
    title: str
    subtitle: str
    rows: Sequence[Bar]
    wide: bool = False


@dataclass(frozen=True)
class Part:
    name: str
    size: float
    text: str
    colour: str


@dataclass(frozen=True)
class Stack:
    name: str
    total: str
    parts: Sequence[Part]
    caption: str = ""


@dataclass(frozen=True)
class Stacks:
    kind: ClassVar[str] = "stacks"
    title: str
    subtitle: str
    rows: Sequence[Stack]
    wide: bool = False


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str | Record]]
    """A record is shown as its value over its band."""
    folded: bool = False
    subtitle: str = ""
    beside_picture: bool = False


@dataclass(frozen=True)
class Frame:
    """A function in a flame graph, with all that it called."""

    name: str
    width: float
    """As a share of its caller's."""
    heat: float
    """From -1 to 1: its change, against the largest in the graph."""
    change: str
    details: str
    callees: Sequence["Frame"]


@dataclass(frozen=True)
class Flames:
    kind: ClassVar[str] = "flames"
    title: str
    subtitle: str
    root: Frame
    caption: str


Panel = Picture | Bars | Stacks | Table | Flames


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    introduction: str
    panels: Sequence[Panel]
    notes: Sequence[str] = field(default_factory=tuple)
