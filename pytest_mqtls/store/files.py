"""What every stored format shares: a version, and writes that are all or nothing."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from pytest_mqtls.errors import BadInput


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # a failed write names no file
    finally:
        draft.unlink(missing_ok=True)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def parse_record(data: bytes, where: object, newest: int) -> dict[str, Any]:
    """One JSON object, in a format that this release knows."""
    try:
        record = json.loads(data)
    except ValueError as error:
        raise BadInput(f"{where} is cut short or is not JSON: {error}") from None
    check_format(record.get("format") if isinstance(record, dict) else None, where, newest)
    return dict(record)


def check_format(version: object, where: object, newest: int) -> None:
    if isinstance(version, str) and version.isdecimal():
        raise BadInput(f"{where} has its format in quotes; write the bare number: format = {version}")
    if type(version) is not int or version < 1:
        found = "no format version" if version is None else f"the format {version!r}, which is no version"
        raise BadInput(f"{where} has {found}; this release reads format = {newest}")
    if version > newest:
        raise BadInput(
            f"{where} has format {version}, but this release reads up to {newest}: upgrade pytest-mqtls"
        )
