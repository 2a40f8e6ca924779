"""Runs a build, esptool or the rig file's command to its end, in bounded time."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.system.processes import child

SSID_VARIABLE, PASSWORD_VARIABLE = "MQTLS_WIFI_SSID", "MQTLS_WIFI_PASSWORD"
_KEPT_BYTES = 65_536


@dataclass(frozen=True)
class Done:
    status: int | None
    """None if it ran out of time, and was killed."""
    output: str

    def last_lines(self, count: int) -> str:
        return "\n".join([line for line in self.output.splitlines() if line.strip()][-count:])


def run(
    command: str | Sequence[str | Path],
    limit_s: float,
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> Done:
    """Text goes to the shell. Unless among `variables`, the Wi-Fi credentials reach no image or output."""
    argv = ["sh", "-c", command] if isinstance(command, str) else command
    withheld = (SSID_VARIABLE, PASSWORD_VARIABLE)
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    environment.update(variables or {})
    with tempfile.TemporaryFile() as output:
        with child(argv, cwd=folder, env=environment, stdout=output, stderr=output) as process:
            try:
                status: int | None = process.wait(limit_s)
            except subprocess.TimeoutExpired:
                status = None
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
        return Done(status, output.read().decode(errors="replace"))
