"""The options that describe a battery."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import click

from pytest_mqtls import units
from pytest_mqtls.cli._shared import Parsed
from pytest_mqtls.errors import BadInput
from pytest_mqtls.stats.battery import Use


def _with_unit(name: str, factors: Mapping[str, float], example: str) -> Parsed:
    def parse(text: str) -> float:
        match = re.fullmatch(
            r"\s*(\d+\.?\d*|\.\d+)\s*(\w*)\s*", text.lower().replace("µ", "u").replace("μ", "u")
        )
        if not match or match[2] not in factors:
            raise BadInput(f"{text!r} is not a {name}: write {example}")
        return float(match[1]) * factors[match[2]]

    return Parsed(name, parse)


def battery_options(capacity: str | None = None) -> Callable[[Any], Any]:
    """With no default `capacity`, that option is required."""
    need: dict[str, Any] = {"default": capacity} if capacity else {"required": True}
    options = [
        click.option(
            "--capacity",
            "capacity_mah",
            type=_with_unit("capacity", {"": 1, "mah": 1, "ah": 1000}, "2500, 2500mAh or 2.5Ah"),
            help="The battery's capacity, in mAh.",
            **need,
        ),
        click.option(
            "--voltage",
            "voltage_v",
            type=_with_unit("voltage", {"": 1, "v": 1}, "3.3 or 3.3V"),
            default="3.3",
            help="The battery's voltage. Behind a linear regulator, give the voltage that was metered.",
        ),
        click.option(
            "--usable",
            type=Parsed("fraction", units.parse_fraction),
            default="100%",
            help="The share of the capacity that can be used.",
        ),
        click.option(
            "--sleep-current",
            "sleep_current_a",
            type=_with_unit(
                "current", {"na": 1e-9, "ua": 1e-6, "ma": 1e-3, "a": 1}, "its unit too: 20uA or 0.02mA"
            ),
            help="The current in deep sleep, at --voltage, as in 20uA.",
        ),
    ]

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def use_of(**supplied: Any) -> Use:
    """Its errors name the running command's options."""
    options = click.get_current_context().command.params
    return Use.of(**supplied, called={option.name or "": option.opts[0] for option in options})
