"""A gate on the user's own PlatformIO or Arduino sketch."""

import configparser
import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.cli._scaffold import sketch_gate, starter, workflows
from pytest_mqtls.cli._scaffold.plan import Plan
from pytest_mqtls.errors import BadInput
from pytest_mqtls.resources import bundled
from pytest_mqtls.system import git

_NEXT = """\
Next, with no board:
  1. If the sketch checks the broker's certificate, it must include "mqtls_broker.h", trust MQTLS_CA and
     connect to MQTLS_ADDRESS. To write that header: mqtls certs --header {header}
     Any other sketch works as it is, whatever its network, address and login.
  2. Build it, and see what it does: mqtls run {elf}
  3. Set the topic and the period in hil_tests/test_product.py, and commit on the default branch.
  4. After a change: pytest hil_tests --mqtls-against HEAD. GitHub runs that on every pull request.
To measure on a board as well, copy the example in rig.toml to board.toml, run
`mqtls doctor --rig board.toml`, and make the rig a runner with pytest-mqtls's runner/setup."""
_NEXT_ON_A_BOARD = """\
Only the ESP8266 is emulated, so this sketch needs a board and a meter. Next:
  1. Describe your rig in rig.toml, and check it: mqtls doctor
  2. In the sketch, include "mqtls_broker.h" and connect to MQTLS_ADDRESS. Each build writes that header.
  3. Set the topic and the period in hil_tests/test_product.py, and commit on the default branch.
  4. After a change: pytest hil_tests --mqtls-against HEAD
  5. For pull requests and nights, make the rig a runner with pytest-mqtls's runner/setup."""

_HEADER = "mqtls_broker.h"
_BOARD = "esp8266:esp8266:d1_mini"
_PLATFORMS = ("8266", "espressif32")  # the emulated one first
_ESP32_RIG = "esp32-ppk2.toml"
_GATE = Path(".github/workflows/mqtls-gate.yml")
_SOURCES = (".ino", ".c", ".cpp", ".h", ".hpp")
_SLEEPS = """\
period_s=300,  # how often the sketch wakes in real use
    wake="reset",  # the rig wakes it again as soon as it sleeps"""
_STAYS_CONNECTED = """\
period_s=60,  # how often the sketch publishes
    wake="never",  # its sources call no deep sleep, so it is taken to stay connected"""
_TEST = '''\
"""Run this with --mqtls-against origin/main or with --mqtls-history DIR."""

from dataclasses import replace

import pytest

from pytest_mqtls import Product

PRODUCT = Product(
    # The header holds the broker's password and is not in git, so each checkout's build writes its own.
    build=(
        {build}
    ),
    image={image},
    topic="#",  # narrow this to the topic that the sketch publishes its reading on
    {rhythm}
)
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
    esp32: str
    """As esptool names the chip, or empty for an ESP8266."""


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
    commands = [f"mqtls certs --header {_word(recipe.header)}", *(f" && {one}" for one in recipe.commands)]
    stays_connected = _stays_connected(sketch)
    test = _TEST.format(
        build="\n        ".join(map(_literal, commands)),
        image=_literal(str(recipe.image)),
        rhythm=_STAYS_CONNECTED if stays_connected else _SLEEPS,
    )
    plan = Plan(project, ignored=[recipe.header, recipe.output], notes=[recipe.note])
    plan.add("hil_tests/test_product.py", test + sketch_gate.TESTS)
    if recipe.esp32:
        _add_board(plan, recipe.esp32)
    else:
        _add_emulator(plan, recipe.image.with_suffix(".elf"), recipe.header)
    return plan


def _add_emulator(plan: Plan, elf: Path, header: Path) -> None:
    plan.add("rig.toml", starter.virtual_rig())
    workflows.add(plan, workflows.HOSTED + workflows.ON_THE_RIG)
    # A sketch has no port to gate, and its libraries are often submodules.
    gate = re.sub(r"(?s) *# The host engine runs.*?\n(?= *- name: Summary)", "", plan.files[_GATE].decode())
    plan.add(_GATE, re.sub(r"(?m)^( +)fetch-depth: 0\n", r"\g<0>\1submodules: recursive\n", gate))
    kept = plan.project / _GATE
    if kept.is_file() and b"virtual sketch" not in kept.read_bytes():
        plan.notes.append(f"To build the sketch, {_GATE} must run: bash .github/mqtls-install virtual sketch")
    plan.notes.append(_NEXT.format(elf=_word(elf), header=_word(header)))


def _add_board(plan: Plan, chip: str) -> None:
    rig = (bundled("runner") / _ESP32_RIG).read_text().replace('chip = "esp32"', f'chip = "{chip}"')
    plan.add("rig.toml", rig.replace("format = 1\n", "format = 1\ndefault = true\n"))
    workflows.add(plan, workflows.ON_THE_RIG)
    plan.notes.append(_NEXT_ON_A_BOARD)


def _stays_connected(sketch: Path) -> bool:
    """It has a loop, and no call of deep sleep. Hidden folders hold libraries that it may not use."""
    found = b""
    for folder, folders, names in os.walk(sketch):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names if name.endswith(_SOURCES)):
            with suppress(OSError):
                code = re.sub(rb"(?s)//[^\n]*|/\*.*?\*/", b"", file.read_bytes())
                found += b" ".join(re.findall(rb"(?i)deep_?sleep|void\s+loop", code)).lower()
    return b"loop" in found and b"sleep" not in found


def _esp32(board: str) -> str:
    """The chip, from the name of a board or of its processor. `mqtls doctor` corrects a wrong guess."""
    variant = re.search(r"(?:esp32|[-_])(c[2356]|s[23]|h2|p4)(?![0-9])", board.lower())
    return f"esp32{variant[1] if variant else ''}"


def _platformio(sketch: Path, inside: Path) -> _Recipe:
    file = sketch / "platformio.ini"
    ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        ini.read_string(file.read_text(encoding="utf-8-sig", errors="replace"), str(file))
    except (OSError, configparser.Error) as error:
        raise BadInput(f"cannot read {file}: {error}") from None

    def setting(key: str, default: str | Path = "") -> str:
        return ini.get("platformio", key, fallback=str(default))

    def inherited(name: str, key: str) -> str:
        sections = [f"env:{name}"]
        for section in sections:  # it grows by the sections that each one extends
            extended = re.findall(r"[^,\s]+", ini.get(section, "extends", fallback=""))
            sections += [one for one in extended if one not in sections]
        return next((ini.get(one, key) for one in (*sections, "env") if ini.has_option(one, key)), "")

    names = re.findall(r"[^,\s]+", setting("default_envs"))
    names = names or [section.removeprefix("env:") for section in ini if section.startswith("env:")]
    if not names:
        raise BadInput(f"{file} has no [env:NAME]; add one, or name one in default_envs")
    on_chips = [
        one for chip in ("8266", "espressif32") for one in names if chip in inherited(one, "platform")
    ]
    name = (on_chips or names)[0]
    board = inherited(name, "board_build.mcu") or inherited(name, "board")
    output = Path(setting("build_dir", Path(setting("workspace_dir", ".pio"), "build")))
    include = Path(setting("include_dir", "include"))
    if any(path.is_absolute() or re.search(r"[$~]", str(path)) for path in (output, include)):
        raise BadInput(f"{file}: each checkout needs a build_dir and include_dir of its own; use plain paths")
    pio = f"pio run --project-dir {_word(inside)} --environment {shlex.quote(name)}"
    return _Recipe(
        # -g changes no code, and gives crashes and profiles their files and lines.
        [f"PLATFORMIO_BUILD_FLAGS=-g {pio}"],
        inside / output / name / "firmware.bin",
        inside / include / _HEADER,
        inside / output,
        f"The test builds PlatformIO's environment {name}.",
        _esp32(board) if "espressif32" in inherited(name, "platform") else "",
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
    chosen = settings.read_text(errors="replace") if settings.is_file() else ""
    own_board = re.search(r"(?m)^default_(fqbn|profile):", chosen)
    esp32 = own_board and "esp8266:" not in chosen and re.search(r"fqbn:\s*\W?esp32:esp32:([\w-]+)", chosen)
    board = "" if own_board else f" --fqbn {_BOARD}"
    return _Recipe(
        [*commands, f"arduino-cli compile{board} --output-dir {output}/image {_word(source)}"],
        output / "image" / f"{main.name}.bin",
        inside / _HEADER,
        output,
        "The test builds with arduino-cli. For GitHub, name the sketch's libraries in .github/mqtls-install."
        + ("" if own_board else f" The test builds for {_BOARD}: correct that if your board differs."),
        _esp32(esp32[1]) if esp32 else "",
    )


def _word(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def _literal(text: str) -> str:
    return repr(text) if '"' in text else json.dumps(text, ensure_ascii=False)
