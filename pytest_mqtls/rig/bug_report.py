"""The facts that a report of a bug needs. They are chosen one by one, so that no secret can be among them."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from pytest_mqtls.rig.doctor import Check
from pytest_mqtls.rig.spec import Choice, RigSpec

_PACKAGES = ("pytest-mqtls", "pytest", "esptool", "pyserial", "pyvisa-py", "numpy")
_HARMLESS_TEXTS = ("chip", "engine", "mode")


def lines(spec: RigSpec, identity: Mapping[str, Mapping[str, str]], checks: Sequence[Check]) -> list[str]:
    """Names, addresses, paths, commands and the words of an error are all left out."""
    found = [", ".join(_versions()), f"Python {platform.python_version()} on {_system()}"]
    for role, choice in spec.choices.items():
        release = re.findall(r"\d+(?:\.\d+){1,2}(?![.\d])", identity.get(role, {}).get("version", ""))[:1]
        found.append(f"{role}: {', '.join([choice.kind, *release, *_settings(choice)])}")
    for status in dict.fromkeys(check.status for check in checks):
        parts = (one.part + f" ({one.error})" * bool(one.error) for one in checks if one.status == status)
        found.append(f"{status}: {', '.join(parts)}")
    return found


def _versions() -> list[str]:
    found = []
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found.append(f"{package} {version(package)}")
    return found


def _system() -> str:
    name = platform.system()
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{name}, kernel {platform.release()}, {platform.machine()}"


def _settings(choice: Choice) -> list[str]:
    """Of the keys that the rig file sets, a text is only named. Another package's number may be a PIN."""
    found = []
    for key in sorted(choice.settings.model_fields_set):
        value = getattr(choice.settings, key)
        shown = (isinstance(value, int | float) or key in _HARMLESS_TEXTS) and not choice.driver.package
        found.append(f"{key} {value}" if shown else f"{key} set")
    return found
