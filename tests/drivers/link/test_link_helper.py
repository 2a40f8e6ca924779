"""The helper's checks, none of which needs privilege or touches an interface."""

import ast
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from pytest_mqtls.drivers.link import helper, netem
from pytest_mqtls.errors import BadInput

OPENING = {"format": 1, "kind": "netem", "ports": [8883, 1883, 1883]}


def test_it_stands_alone():
    nodes = list(ast.walk(ast.parse(Path(helper.__file__).read_text())))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


def test_a_good_opening_is_accepted():
    assert helper.checked_opening(OPENING) == ("netem", [1883, 8883])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "another version"),
        ({"kind": ["netem"]}, "kind"),
        ({"ports": []}, "1 to 64"),
        ({"ports": list(range(100, 200))}, "1 to 64"),
        ({"ports": [22]}, "SSH"),
        ({"ports": ["1883 1884"]}, "a port is a number"),
        ({"ports": [True]}, "a port is a number"),
        ({"ports": [65536]}, "a port is a number"),
    ],
)
def test_a_bad_opening_is_refused(change, message):
    with pytest.raises(helper.Refused, match=message):
        helper.checked_opening(OPENING | change)


@pytest.mark.parametrize(
    "change", [{"loss": 15}, {"loss": float("nan")}, {"loss": "0.1"}, {"delay_ms": -1}, {"corrupt": 1}]
)
def test_bad_conditions_are_refused(change):
    with pytest.raises(helper.Refused):
        helper.checked_conditions(helper.UNIMPAIRED | change)


@pytest.mark.parametrize("name", ["", "-all", "eth0 root", 'a"b', "eth0\n", "x" * 16])
def test_only_an_interfaces_name_is_taken_for_one(name):
    with pytest.raises(helper.Refused, match="not the name"):
        helper.Interface(name)
    with pytest.raises(ValidationError):
        netem.Settings(interface=name)


def test_a_broker_without_tcp_cannot_be_impaired(site):
    with pytest.raises(BadInput, match=r"broker\.address"):
        netem.on_ports(netem.Settings(interface="absent0"), site, []).__enter__()
