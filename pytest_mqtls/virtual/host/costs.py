"""What each cryptographic operation costs on the ESP8266's core."""

import json
from pathlib import Path

TABLE = Path(__file__).with_name("costs.json")


def instructions() -> dict[str, float]:
    """By operation. The simulator refuses an operation that is not here."""
    table: dict[str, float] = json.loads(TABLE.read_text())["instructions"]
    return table
