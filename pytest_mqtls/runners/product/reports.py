"""What a sketch reports through `mqtls_report.h`."""

import math
import re
from collections.abc import Iterable

from pytest_mqtls.errors import FirmwareFailure
from pytest_mqtls.stats.metrics.product import NAME, REPORTED

MOST_NAMES = 64
_LINE = re.compile(rb"mqtls/1 (phase|number) (%s) (-?\d{1,20}(?:\.\d{1,20})?);" % NAME.encode())
_WRAP_US = 2**32


def reported(console: Iterable[bytes]) -> tuple[dict[str, float], dict[str, float]]:
    """One wake's values for its trial, and the second of the sketch's clock at which each phase last ended.

    A phase that comes again is added up. Of a number, the last stands.
    """
    values: dict[str, float] = {}
    ends_s: dict[str, float] = {}
    before_us = 0.0
    for kind, word, figure in _LINE.findall(b"".join(console)):
        name, number = word.decode(), float(figure)
        if kind == b"number":
            values[REPORTED + name] = number
        elif 0 <= number < _WRAP_US:
            # The clock starts again if the sketch restarts itself.
            taken_s = (number - before_us if number >= before_us else number) / 1e6
            key = f"{REPORTED}{name}_time"
            values[key] = math.fsum([values.get(key, 0.0), taken_s])
            ends_s.pop(name, None)
            ends_s[name], before_us = number / 1e6, number
    if len(values) > MOST_NAMES:
        raise FirmwareFailure(f"the sketch reported {len(values)} names in a wake; the limit is {MOST_NAMES}")
    return values, ends_s
