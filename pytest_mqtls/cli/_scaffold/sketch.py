"""A gate on the user's own PlatformIO or Arduino sketch."""

import configparser
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.cli._scaffold import workflows
from pytest_mqtls.cli._scaffold.plan import Plan
from pytest_mqtls.cli._scaffold.starter import EXAMPLE_RIG
from pytest_mqtls.errors import BadInput
from pytest_mqtls.resources import bundled
from pytest_mqtls.system import git

NEXT = """\
Next:
  1. Describe your rig in rig.toml, and check it: mqtls doctor --rig rig.toml
  2. In the sketch, include "mqtls_broker.h" and connect to MQTLS_ADDRESS. Each build writes that header.
  3. Set the topic and the period in hil_tests/test_product.py, and commit on the default branch.
  4. After a change: pytest hil_tests --rig rig.toml --mqtls-against HEAD
  5. For pull requests and nights, make the rig a runner with pytest-mqtls's runner/setup."""

_HEADER = "mqtls_broker.h"
_BOARD = "esp8266:esp8266:d1_mini"
_TEST = '''\
"""Run this on the rig, with --mqtls-against origin/main or with --mqtls-history DIR."""

import pytest

from pytest_mqtls import Product

PRODUCT = Product(
    # The header holds the broker's password and is not in git, so each checkout's build writes its own.
    build=(
        {build}
    ),
    image={image},
    topic="#",  # narrow this to the topic that the sketch publishes its reading on
    period_s=300,  # how often the sketch wakes in real use
    wake="reset",  # the rig wakes it again as soon as it sleeps
)


@pytest.mark.gate
@pytest.mark.parametrize("metric", ["energy_per_wake", "delivered"])
def test_no_regression(rig, metric):
    assert rig.metric(metric, PRODUCT).not_regressed(detect=0.10)
'''


@dataclass(frozen=True)
class _Recipe:
    """Paths start in the project."""

    commands: list[str]
    image: Path
    header: Path
    output: Path
    """Holds the image, and so the password."""
    note: str


def project_of(sketch: Path) -> Path:
    """Its repository, or else the current folder if that holds it."""
    top = git.ask(sketch, "rev-parse", "--show-toplevel")
    return Path(top) if top else Path() if sketch.resolve().is_relative_to(Path.cwd()) else sketch


def plan_for(project: Path, sketch: Path) -> Plan:
    if not sketch.resolve().is_relative_to(project.resolve()):
        raise BadInput(
            f"the sketch {sketch} must be inside the project {project}, to be built at each commit"
        )
    inside = sketch.resolve().relative_to(project.resolve())
    recipe = (_platformio if (sketch / "platformio.ini").is_file() else _arduino)(sketch, inside)
    commands = [f'mqtls certs --rig "${{MQTLS_RIG:-rig.toml}}" --header {_word(recipe.header)}']
    commands += [f" && {command}" for command in recipe.commands]
    test = _TEST.format(build="\n        ".join(map(_literal, commands)), image=_literal(str(recipe.image)))
    plan = Plan(project, ignored=[recipe.header, recipe.output], notes=[recipe.note])
    plan.add("hil_tests/test_product.py", test)
    plan.add("rig.toml", (bundled("runner") / EXAMPLE_RIG).read_text())
    workflows.add(plan, workflows.ON_THE_RIG)
    if (project / ".github/workflows/mqtls-gate.yml").exists():
        plan.notes.append(
            "mqtls-gate.yml uses the virtual rig, where a Product is an error. "
            "Add --ignore hil_tests/test_product.py to its pytest command, or delete it."
        )
    return plan


def _platformio(sketch: Path, inside: Path) -> _Recipe:
    file = sketch / "platformio.ini"
    ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        ini.read_string(file.read_text(encoding="utf-8-sig", errors="replace"), str(file))
    except (OSError, configparser.Error) as error:
        raise BadInput(f"cannot read {file}: {error}") from None

    def setting(key: str, default: str | Path = "") -> str:
        return ini.get("platformio", key, fallback=str(default))

    names = re.findall(r"[^,\s]+", setting("default_envs"))
    names = names or [section.removeprefix("env:") for section in ini if section.startswith("env:")]
    if not names:
        raise BadInput(f"{file} has no [env:NAME]; add one, or name one in default_envs")
    name = next((one for one in names if "8266" in ini.get(f"env:{one}", "platform", fallback="")), names[0])
    output = Path(setting("build_dir", Path(setting("workspace_dir", ".pio"), "build")))
    include = Path(setting("include_dir", "include"))
    if any(path.is_absolute() or re.search(r"[$~]", str(path)) for path in (output, include)):
        raise BadInput(f"{file}: each checkout needs a build_dir and include_dir of its own; use plain paths")
    return _Recipe(
        [f"pio run --project-dir {_word(inside)} --environment {shlex.quote(name)}"],
        inside / output / name / "firmware.bin",
        inside / include / _HEADER,
        inside / output,
        f"The test builds PlatformIO's environment {name}.",
    )


def _arduino(sketch: Path, inside: Path) -> _Recipe:
    files = sorted(sketch.glob("*.ino"))
    if not files:
        raise BadInput(f"{sketch} holds no platformio.ini and no .ino file; name the sketch's own folder")
    named = [file for file in files if file.stem == sketch.resolve().name]
    if not named and len(files) > 1:
        raise BadInput(f"{sketch} holds several .ino files; name the folder after the main one")
    main, output, commands, source = (named or files)[0], Path(".mqtls"), [], inside
    if inside.name != main.stem:
        # arduino-cli wants the folder named after the sketch, and a checkout's name is not ours to choose.
        source = output / "sketch" / main.stem
        copy = _word(source)
        commands = [f"rm -rf {copy}", f"mkdir -p {copy}", f"cp -R {_word(inside)}/* {copy}"]
    settings = sketch / "sketch.yaml"
    own_board = settings.is_file() and re.search(rb"(?m)^default_(fqbn|profile):", settings.read_bytes())
    board = "" if own_board else f" --fqbn {_BOARD}"
    return _Recipe(
        [*commands, f"arduino-cli compile{board} --output-dir {output}/image {_word(source)}"],
        output / "image" / f"{main.name}.bin",
        inside / _HEADER,
        output,
        "The rig needs arduino-cli, with the ESP8266 core and your libraries."
        + ("" if own_board else f" The test builds for {_BOARD}: correct that if your board differs."),
    )


def _word(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def _literal(text: str) -> str:
    return repr(text) if '"' in text else json.dumps(text, ensure_ascii=False)
