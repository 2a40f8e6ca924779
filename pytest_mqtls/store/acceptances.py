"""Intended regressions: small files, committed with the change that causes them and reviewed with it."""

import json
import re
import secrets
import tomllib
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pytest_mqtls.errors import BadInput
from pytest_mqtls.store.files import check_format, read_bytes, write_atomically

FORMAT = 1
FOLDER = "accepted-regressions"


class Acceptance(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: int = FORMAT
    metric: str
    workload: str = ""
    """Only workloads whose name holds this."""
    up_to: float = Field(ge=0)
    base: str
    """The commit that the change starts from, or the digest of a folder or an image."""
    reason: str = Field(min_length=1)


def read_acceptances(project: Path) -> dict[str, Acceptance]:
    """By file name."""
    found = {}
    for file in sorted((project / FOLDER).glob("*.toml")):
        try:
            table = tomllib.loads(read_bytes(file).decode("utf-8-sig"))
            check_format(table.get("format"), file, FORMAT)
            found[file.name] = Acceptance.model_validate(table)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise BadInput(f"{file} is not valid TOML in UTF-8: {error}") from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadInput(f"{file}: {problem['loc'][0]}: {problem['msg']}") from None
    return found


def write_acceptance(project: Path, acceptance: Acceptance) -> Path:
    stem = re.sub(r"\W", "-", acceptance.metric)
    file = project / FOLDER / f"{date.today()}-{stem}-{secrets.token_hex(3)}.toml"
    file.parent.mkdir(exist_ok=True)
    # A JSON string or number is TOML too.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in acceptance if value != "")
    write_atomically(file, "".join(lines))
    return file
