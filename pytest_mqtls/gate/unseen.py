"""What a gate could not see, which a green has to say."""

from pathlib import Path

from pytest_mqtls.claims.arms import Sample
from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.stats.metrics.gauges import GAUGES, uncounted

_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".ino", ".S", ".ld", ".ini")
_NAMED_FILES = 5


def unseen(loop: Loop, sample: Sample) -> tuple[str, ...]:
    """A sentence for the figures that were not counted, and one for the changes that were not run."""
    said = []
    firmwares = list({arm.build.firmware for arm in sample})
    for arm, trials in sample.items():
        scope = loop.plan(arm).scope
        if words := [GAUGES[name].words for name in uncounted(trials)]:
            said.append(f"{scope.name} does not count {_listed(words, 'or')}")
        if scope.folder and (files := _changed_outside(scope.folder, firmwares)):
            named = [f"`{file}`" for file in files[:_NAMED_FILES]]
            named += [f"{len(files) - _NAMED_FILES} more"] * (len(files) > _NAMED_FILES)
            said.append(f"{_listed(named, 'and')} changed, and {'were' if files[1:] else 'was'} not run")
    return tuple(dict.fromkeys(said))


def _changed_outside(folder: str, firmwares: list[Path | None]) -> list[str]:
    trees = [_sources_outside(folder, firmware) for firmware in firmwares if firmware]
    names = {name for tree in trees for name in tree}
    return sorted(name for name in names if len({tree.get(name) for tree in trees}) > 1)


def _sources_outside(folder: str, firmware: Path) -> dict[str, tuple[bytes, ...]]:
    """By lines, since git may have changed their endings in one checkout and not in the other."""
    tops = [top for top in firmware.glob("[!.]*") if top.name != folder]
    return {
        path.relative_to(firmware).as_posix(): tuple(path.read_bytes().splitlines())
        for top in tops
        for path in (top, *top.rglob("*"))
        if path.suffix in _SOURCES and path.is_file()
    }


def _listed(words: list[str], joiner: str) -> str:
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if words[1:] else words[0]
