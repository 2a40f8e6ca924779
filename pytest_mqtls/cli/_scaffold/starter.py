"""A project that runs at once: the device's claims, the gate and the firmware."""

import os
import re
from pathlib import Path
from textwrap import indent

from pytest_mqtls.cli._scaffold import workflows
from pytest_mqtls.cli._scaffold.plan import Plan
from pytest_mqtls.errors import BadInput
from pytest_mqtls.gate.base_build import is_firmware
from pytest_mqtls.resources import bundled

EXAMPLE_RIG = "raspberry-pi-ina219.toml"
_NEXT = """\
Next:
  pytest hil_tests -m tls --loss 0.15              # needs no hardware
  git init && git add . && git commit              # on the default branch: a gate needs a base
  pytest hil_tests -m gate --mqtls-against HEAD    # after a change to the firmware
For a board, copy the example in rig.toml to board.toml, run `mqtls doctor --rig board.toml`, and give
pytest --rig board.toml too."""

_ASIDE = "mqtls-firmware"
_CONFTEST = f'''\
"""`firmware/` is this project's own, so the claims run the one in `{_ASIDE}/`."""

from pathlib import Path


def pytest_configure(config):
    if config.option.mqtls_firmware is None:
        config.option.mqtls_firmware = str(Path(__file__).parent.parent / "{_ASIDE}")
'''
_VIRTUAL_RIG = """\
# The virtual rig, whose energy and time are modelled. The pull requests' gate runs on it.
# For a board, copy the example below to a file of its own, and name that with --rig or MQTLS_RIG.
format = 1
default = true  # this file counts wherever no other rig is named
name = "virtual"

"""


def plan_for(project: Path) -> Plan:
    plan = Plan(project)
    for file in sorted(bundled("hil_tests").glob("test_*.py")):
        text = file.read_text(encoding="utf-8")
        if not re.search(r"\b(HttpLoad|MqttLoad)\b", text):
            plan.add(Path("hil_tests", file.name), text)
    plan.add("hil_tests/lx106.toml", (bundled("hil_tests") / "lx106.toml").read_text())
    _add_firmware(plan)
    plan.add("rig.toml", virtual_rig())
    workflows.add(plan, workflows.HOSTED + workflows.ON_THE_RIG)
    plan.notes.append(_NEXT)
    return plan


def virtual_rig() -> str:
    return _VIRTUAL_RIG + indent((bundled("runner") / EXAMPLE_RIG).read_text(), "# ")


def _add_firmware(plan: Plan) -> None:
    """Whole or not at all, since a file added to other sources could break their build."""
    for name in ("firmware", _ASIDE):
        if is_firmware(plan.project / name) or not os.path.lexists(plan.project / name):
            break
        plan.kept.append(Path(name))
    else:
        raise BadInput(f"firmware and {_ASIDE} both hold something else; move {_ASIDE}. Nothing was written")
    if name == _ASIDE:
        plan.add("hil_tests/conftest.py", _CONFTEST)
        conftest = plan.project / "hil_tests/conftest.py"
        named = not conftest.is_file() or _ASIDE.encode() in conftest.read_bytes()
        how = (
            "hil_tests/conftest.py names it" if named else f"Give pytest --mqtls-firmware {_ASIDE}, in CI too"
        )
        plan.notes.append(
            f"firmware is your own, so the starter firmware is in {_ASIDE}. {how}. "
            "To gate your own, use mqtls init --sketch firmware."
        )
    if (plan.project / name).exists():
        plan.kept.append(Path(name))
    else:
        plan.copies[Path(name)] = bundled("firmware")
