"""Comments among the rows of data that announce a unit, as in `# from here in uA`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.headings import UNIT, Heading, converted, lost_prefix
from pytest_mqtls.tables.layout import Layout
from pytest_mqtls.tables.meanings import named_unit

_COMMENT = re.compile(r'^[ \t"]*#[ \t].*', re.MULTILINE)
# A unit beside a number belongs to that number, as in `slept at 20 uA` and `max_uA = 9`.
_ANNOUNCED = re.compile(
    rf"(?i)(?:(?P<said>\bunits?\W{{1,4}}?)|\b(?:in|to|now) (?!(?-i:a) )|[_(\[])(?P<unit>{UNIT})(?! *[:=] *\d)"
)
_DIGITS = re.compile(r"\d+")
_PIECE = 1 << 20


@dataclass(frozen=True)
class Announcement:
    unit: str
    line: int
    comment: str
    called_a_unit: bool

    def contradicts(self, heading: Heading) -> bool:
        kind, scale = converted(self.unit)
        own_kind = heading.si[0] or named_unit(heading)
        if lost_prefix(self.unit):
            return self.unit[-1] == own_kind
        return kind == own_kind and scale != heading.si[1] if own_kind else self.called_a_unit


def announcements(path: Path, layout: Layout) -> list[Announcement]:
    """The first for each unit."""
    found: dict[str, Announcement] = {}
    seen = set()
    for line, comment in () if layout.rewritten else _comments(path):
        # A log may have a comment for each row, and those differ only in their numbers.
        if line <= layout.skipped_lines or (words := _DIGITS.sub("0", comment)) in seen:
            continue
        seen.add(words)
        for match in _ANNOUNCED.finditer(comment):
            found.setdefault(match[0], Announcement(match["unit"], line, comment, bool(match["said"])))
    return list(found.values())


def refuse_another_unit(path: Path, heading: Heading, announced: list[Announcement]) -> None:
    for one in announced:
        if one.contradicts(heading):
            raise BadInput(
                f"{path}, line {one.line}: {one.comment.strip()[:60]!r} may change the unit of {heading}. "
                "Split the file there and write each unit in its heading, or delete that comment"
            )


def _comments(path: Path) -> Iterator[tuple[int, str]]:
    line = 1
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(_PIECE) + file.readline(_PIECE):
            counted = 0
            for match in _COMMENT.finditer(text) if "#" in text else ():
                line += text.count("\n", counted, match.start())
                counted = match.start()
                yield line, match[0]
            line += text.count("\n", counted)
