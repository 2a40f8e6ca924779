"""Builds a guest with the distribution's cross compiler, laid out as an Arduino image is."""

from collections.abc import Iterable
from pathlib import Path

from pytest_mqtls.system.processes import program, run

HERE = Path(__file__).parent
LINK_SCRIPT = HERE / "esp8266.ld"
"""It also gives the addresses of the ROM's functions."""
SKETCH = HERE / "sketch"
"""A small likeness of the Arduino core: `yield`, `delay`, `millis` and a heap. See sketch.h."""

FLAGS = (
    "-mlongcalls",
    "-mtext-section-literals",
    "-ffreestanding",
    "-Os",
    "-g",
    "-Wall",
    "-Wextra",
    "-Werror",
)


def cross_gcc(*arguments: str | Path, folder: Path | None = None) -> str:
    gcc = program("xtensa-lx106-elf-gcc", "gcc-xtensa-lx106")
    done = run([gcc, *map(str, arguments)], 300, folder=folder)
    assert done.status == 0, done.errors
    return done.output


def guest(elf: Path, sources: Iterable[Path], *flags: str | Path) -> Path:
    """Links C and assembly files, objects and libraries. The program starts at `app_entry`."""
    cross_gcc(*FLAGS, "-nostdlib", "-T", LINK_SCRIPT, *sources, *flags, "-lgcc", "-o", elf)
    return elf


def sketch(elf: Path, source: Path, *flags: str) -> Path:
    """A guest on the likeness of the core, for the bare chip."""
    return guest(elf, [source, *sorted(SKETCH.glob("*.[cS]"))], "-iquote", SKETCH, *flags)
