"""Text copied from a serial monitor, rewritten line for line as a table."""

import re
from collections import Counter
from collections.abc import Sequence

from pytest_mqtls.tables.cells import DATE, is_value
from pytest_mqtls.tables.headings import UNIT

MAX_BYTES = 50_000_000
RECEIVED = "Received"
"""The heading of the monitor's own time stamps."""

_MOMENT = rf"((?:(?:{DATE})[ T])?\d\d?:\d\d:\d\d(?:[.,]\d+)?)"
_ARROW = re.compile(rf"\s*(?:{_MOMENT} -?>|\[{_MOMENT}\])\s?")
_STAMP = re.compile(rf"\s*\[?{_MOMENT}\]?(?: -?>|[,;:])?\s*")
_VALUE = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?(?![.:]?\d|x)|(?i:nan|-?inf|ovf|ol|overload)\b"
_READING = re.compile(
    rf"([^\W\d][\w\ufffd ()\[\]/.%-]{{0,40}}?)\s*[:=]\s*({_VALUE})(?:\s*({UNIT})(?!\s*[:=]))?"
)


def holds_labelled_readings(lines: Sequence[str]) -> bool:
    """Lines such as `Current: 70.0 mA` outnumber the rows of a table, so they are not its preamble."""
    labelled = tabular = 0
    labels: Counter[str] = Counter()
    for line in lines:
        text = _split_stamp(line)[1]
        if any(is_value(cell.strip()) for cell in re.split("[,;\t]", _READING.sub("", text))):
            tabular += 1
        elif readings := _READING.findall(text):
            labelled += 1
            labels.update(label for label, _, _ in readings)
    return labelled > tabular and (not tabular or max(labels.values()) > tabular)


def has_arrows(lines: Sequence[str]) -> bool:
    """The monitor put its time before each line, as in `10:00:00.000 -> `."""
    return 2 * sum(bool(_ARROW.match(line)) for line in lines) > sum(bool(line.strip()) for line in lines)


def labelled_as_table(lines: Sequence[str]) -> list[str]:
    """A line of headings, then a line for each of `lines`. A row ends when one of its labels comes again."""
    rows: dict[int, dict[str, str]] = {}
    row: dict[str, str] = {}
    for place, line in enumerate(lines):
        stamp, text = _split_stamp(line)
        readings = [
            (label.strip(), f"{value} {unit}".strip()) for label, value, unit in _READING.findall(text)
        ]
        if readings and (not row or any(label in row for label, _ in readings)):
            row = rows[place] = {RECEIVED: stamp} if stamp else {}
        for label, value in readings:
            # A label that comes twice in a line heads two columns, so that the user is asked which is meant.
            row[label + " again" * (label in row)] = (
                value if value[0] in "+-.0123456789" else value.split()[0]
            )
    counts = Counter(label for row in rows.values() for label in row)
    # A label that came once in a long capture belongs to a start-up message.
    names = [label for label, count in counts.items() if count > 1 or len(rows) < 3]
    table = [""] * len(lines)
    for place, row in rows.items():
        table[place] = "\t".join(row.get(name, "") for name in names)
    return ["\t".join(names), *table]


def stamped_as_table(lines: Sequence[str]) -> list[str]:
    """The sketch printed a table, and the monitor's times become its first column."""
    sample = "".join(_ARROW.sub("", line, count=1) for line in lines[-100:])
    separator = next((one for one in ";\t," if sample.count(one) * 2 >= len(lines[-100:])), " ")
    table = []
    for line in lines:
        arrow = _ARROW.match(line)
        text = line[arrow.end() :].strip() if arrow else ""
        is_data = any(is_value(cell.strip()) for cell in text.split(separator))
        stamp = (arrow[1] or arrow[2]) if arrow and is_data else RECEIVED
        table.append(f"{stamp}{separator}{text}" if text else "" if arrow else line)
    return table


def _split_stamp(line: str) -> tuple[str, str]:
    stamp = _STAMP.match(line)
    return (stamp[1], line[stamp.end() :]) if stamp else ("", line)
