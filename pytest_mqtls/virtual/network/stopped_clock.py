"""Builds the library that keeps real time away from a virtual rig's broker."""

from pathlib import Path

from pytest_mqtls.virtual import compiler


def library() -> Path:
    sources = compiler.sources(Path(__file__).with_name("preload"))
    return compiler.executable(sources, [*compiler.FLAGS, "-fPIC"], ["-shared"])
