"""Packs the installed package as a wheel again, so that a project can carry the very copy that made it."""

import hashlib
import io
import tomllib
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import Distribution
from pathlib import Path

import pytest_mqtls

_WHEEL = "Wheel-Version: 1.0\nGenerator: mqtls init\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def repacked(installed: Distribution) -> tuple[str, bytes]:
    """Returns the wheel's file name and its content, which depends only on the package's files."""
    name = f"pytest_mqtls-{installed.version}"
    about = {one: installed.read_text(one) for one in ("METADATA", "entry_points.txt", "licenses/LICENSE")}
    files = _package_files()
    files |= {f"{name}.dist-info/{one}": text.encode() for one, text in about.items() if text}
    files[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{name}.dist-info/RECORD"
    rows = [f"{path},sha256={_digest(content)},{len(content)}\n" for path, content in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{name}-py3-none-any.whl", wheel.getvalue()


def _package_files() -> dict[str, bytes]:
    package = Path(pytest_mqtls.__file__).parent
    sources = {package.name: package}
    if not (package / "data").is_dir():  # it runs from a checkout, where the data lie beside the package
        project = tomllib.loads((package.parent / "pyproject.toml").read_text(encoding="utf-8"))
        included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
        sources |= {place: package.parent / source for source, place in included.items()}
    files = {}
    for place, source in sources.items():
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            inside = file.relative_to(source)
            if file.is_file() and not {"__pycache__", ".pio", ".mqtls"} & set(inside.parts):
                files[Path(place, inside).as_posix()] = file.read_bytes()
    return files


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
