"""Runs a build, esptool or the rig file's command to its end, in bounded time."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_mqtls.system import processes

SSID_VARIABLE, PASSWORD_VARIABLE = "MQTLS_WIFI_SSID", "MQTLS_WIFI_PASSWORD"
_KEPT_BYTES = 65_536


def run(
    command: str | Sequence[str | Path],
    limit_s: float,
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> processes.Done:
    """Text goes to the shell. Unless among `variables`, the Wi-Fi credentials reach no image or output."""
    argv = ["sh", "-c", command] if isinstance(command, str) else command
    withheld = (SSID_VARIABLE, PASSWORD_VARIABLE)
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    environment.update(variables or {})
    return processes.run(
        argv, limit_s, folder=folder, environment=environment, merge_errors=True, kept_bytes=_KEPT_BYTES
    )
