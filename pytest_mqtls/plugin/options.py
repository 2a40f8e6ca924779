"""The command-line options and ini keys."""

import argparse
from collections.abc import Callable

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mqtls", "performance claims on a rig (pytest-mqtls)").addoption
    path = _parsed("parse_path")
    add(
        "--loss",
        dest="mqtls_loss",
        metavar="LOSS",
        type=_parsed("parse_fractions"),
        default=[0.05, 0.10, 0.15],
        help="packet loss in each direction: 0.15, 15%%, or a list such as 0.05,0.10,0.15 (the default)",
    )
    add(
        "--rig",
        dest="mqtls_rig",
        metavar="FILE",
        type=path,
        action="append",
        default=[],
        help="the rig file; repeat for a pool. Default: MQTLS_RIG, ini key mqtls_rig, rig.toml, or virtual",
    )
    add("--mqtls-seed", metavar="N", type=int, default=0, help="seed of the run (default 0)")
    add(
        "--mqtls-trials",
        metavar="N",
        type=_parsed("parse_count"),
        help="trials per arm, with no early stop",
    )
    add(
        "--mqtls-budget",
        metavar="TIME",
        type=_parsed("parse_duration"),
        help="most rig time to spend, as in 20m",
    )
    add(
        "--mqtls-period",
        metavar="TIME",
        type=_parsed("parse_seconds"),
        default=10.0,
        help="the value of the fixture period_s (default 10s)",
    )
    add("--mqtls-full", action="store_true", help="run each paper's published grid and counts")
    add("--mqtls-firmware", metavar="DIR", type=path, help="the firmware's source folder, or an image")
    add("--mqtls-out", metavar="DIR", type=path, help="the run's folder; an unfinished run there is resumed")
    add("--mqtls-against", metavar="REF|DIR", help="gate against this git revision, folder or image")
    add(
        "--mqtls-history",
        metavar="DIR",
        type=path,
        help="gate against the nights in this folder, and add tonight",
    )
    add(
        "--mqtls-first-night",
        choices=("record", "fail"),
        default="record",
        help="what to do if the history has no night of this rig (default: record a baseline)",
    )
    add(
        "--mqtls-inconclusive",
        choices=("pass", "fail"),
        help="the exit code for inconclusive tests (default: claims pass, gates fail)",
    )
    add("--mqtls-strict", action="store_true", help="exit 1 if the rig lacks a part that a test needs")
    parser.addini("mqtls_rig", "the rig files to use when --rig is not given", type="paths")


def _parsed(parser: str) -> Callable[[str], object]:
    def convert(text: str) -> object:
        from pytest_mqtls import units  # not for every pytest run to load

        try:
            return getattr(units, parser)(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
