"""Text copied from a serial monitor, rewritten line for line as a table."""

import re
from collections import Counter
from collections.abc import Sequence

from pytest_mqtls.tables.cells import DATE, is_value
from pytest_mqtls.tables.headings import UNIT

MAX_BYTES = 50_000_000
RECEIVED = "Received"
"""The heading of the monitor's own time stamps."""
_CHANNEL = "Channel name"

_MOMENT = rf"((?:(?:{DATE})[ T])?\d\d?:\d\d:\d\d(?:[.,]\d+)?)"
_ARROW = re.compile(rf"\s*(?:{_MOMENT} -?>|\[{_MOMENT}\])\s?")
_STAMP = re.compile(rf"\s*\[?{_MOMENT}\]?(?: -?>|[,;:])?\s*")
_VALUE = r"[-+]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?(?![.:]?\d|x)|(?i:nan|-?inf|ovf|ol|overload)\b"
_LABEL = (
    r"[^\W\d][\w\ufffd ()\[\]/.%-]{0,40}?\s*(?=[:=])"
    r"|(?:\w+ )?(?i:current|voltage|power)(?= +[-\d.]+ ?[^\W\d])"
)
_READING = re.compile(rf"({_LABEL})[:=]?\s*({_VALUE})(?:\s*({UNIT})(?!\s*[:=]))?")
_SOURCE = re.compile(r"\W*((?i:ch|channel|sensor|device|board|rail)(?: ?#?\d+| [A-Z]))\b\W*")
"""As in `CH1: Power: 5 mW`, or on a line of its own above the readings."""
_OVERFLOW = re.compile(r"(?i)(?!.*\b(no|stack|buffer)\b).*\bover.?(flow|range|load)")


def holds_labelled_readings(lines: Sequence[str]) -> bool:
    """Lines such as `Current: 70.0 mA` outnumber the rows of a table, so they are not its preamble."""
    labelled = tabular = lone_numbers = 0
    labels: Counter[str] = Counter()
    for line in lines:
        text = _split_stamp(line)[1]
        if is_value(text.strip()) and "," not in text:
            lone_numbers += 1
        elif any(is_value(cell.strip()) for cell in re.split("[,;\t]", _READING.sub("", text))):
            tabular += 1
        elif readings := _READING.findall(text):
            labelled += 1
            labels.update(label for label, _, _ in readings)
    repeats = max(labels.values(), default=0)
    # Between labelled readings that keep coming, a lone number is the sketch's other output.
    tabular += lone_numbers if repeats < 3 or 10 * repeats < lone_numbers else 0
    return labelled > tabular and (not tabular or repeats > tabular)


def has_arrows(lines: Sequence[str]) -> bool:
    """The monitor put its time before each line, as in `10:00:00.000 -> `."""
    return 2 * sum(bool(_ARROW.match(line)) for line in lines) > sum(bool(line.strip()) for line in lines)


def labelled_as_table(lines: Sequence[str]) -> list[str]:
    """A line of headings, then a line for each of `lines`."""
    rows = _rows(lines)
    counts = Counter(label for row in rows.values() for label in row)
    # A label that came once in a long capture belongs to a start-up message.
    names = [label for label, count in counts.items() if count > 1 or len(rows) < 3 or label == "fault"]
    table = [""] * len(lines)
    for place, row in rows.items():
        table[place] = "\t".join(row.get(name, "") for name in names)
    return ["\t".join(names), *table]


def _rows(lines: Sequence[str]) -> dict[int, dict[str, str]]:
    """By the place of their first line. A row ends when one of its labels comes again."""
    rows: dict[int, dict[str, str]] = {}
    row: dict[str, str] = {}
    channel = ""
    with_unit: set[str] = set()
    for place, line in enumerate(lines):
        stamp, text = _split_stamp(line)
        source = _SOURCE.match(text)
        if source and not re.match(_VALUE, text[source.end() :]):
            channel, text = source[1], text[source.end() :]
        readings = [(label.strip(), value, unit) for label, value, unit in _READING.findall(text)]
        if not readings:
            if row and _OVERFLOW.match(text):
                row["fault"] = "over range"
            continue
        if not row or row.get(_CHANNEL, "") != channel or any(label in row for label, _, _ in readings):
            row = rows[place] = {
                name: cell for name, cell in ((RECEIVED, stamp), (_CHANNEL, channel)) if cell
            }
        for label, value, unit in readings:
            cell = f"{value} {unit}".strip() if value[-1].isdigit() else value
            if unit:
                with_unit.add(label)
            elif label in with_unit and value[-1].isdigit():
                cell = ""  # The line was cut off, perhaps in the middle of the number.
            # A label that comes twice in a line heads two columns, so that the user is asked which is meant.
            row[label + " again" * (label in row)] = cell
    return rows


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
