"""The `mqtls bisect` command that a red night prints."""

import os
import shlex
from collections.abc import Iterator, Sequence

import pytest

from pytest_mqtls.gate.reference import Past
from pytest_mqtls.plugin.results import Measured
from pytest_mqtls.rig.subject import Options
from pytest_mqtls.store.history import read_nights
from pytest_mqtls.store.summary import Summary

# They choose the rig and the workloads. Other plugins' options may hold secrets, so they are never repeated.
_REPEATED = ("--rig", "--loss", "--mqtls-period", "--mqtls-firmware", "--mqtls-trials", "--mqtls-seed", "-m")


def bisect_command(
    config: pytest.Config, options: Options, summary: Summary, results: Sequence[Measured]
) -> str:
    """From the last commit at which all that is red still held, to tonight's. Empty if there is none."""
    red = [one for one in results if one.cause == "firmware" or _regressed(one)]
    if not (options.history and red and summary["commit"]):
        return ""
    pasts = {rig: Past(read_nights(options.history, rig)) for rig in {one.rig for one in red}}
    held = [
        night
        for one in red
        for key in [key for key, entry in one.tonight.items() if entry["status"] == "regressed"] or [one.test]
        if (night := pasts[one.rig].last_held.get(key))
    ]
    good = min(held, key=lambda night: night["time"])["commit"] if held else None
    if good in (None, summary["commit"]):
        return ""
    here = config.invocation_params.dir
    files = dict.fromkeys(os.path.relpath(config.rootpath / one.test.partition("::")[0], here) for one in red)
    arguments = [*files, *_repeated(config.invocation_params.args)]
    return shlex.join(["mqtls", "bisect", str(good)[:12], summary["commit"][:12], "--", *arguments])


def _regressed(result: Measured) -> bool:
    return any(verdict["outcome"] == "regressed" for verdict in result.verdicts)


def _repeated(given: Sequence[object]) -> Iterator[str]:
    words = [str(word) for word in given]
    for index, word in enumerate(words):
        if word in _REPEATED:
            yield from words[index : index + 2]
        elif word.partition("=")[0] in _REPEATED:
            yield word
