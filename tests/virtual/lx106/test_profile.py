"""From call stacks to the user's functions, and to a file for speedscope."""

import json

import pytest

from pytest_mqtls import profiles
from pytest_mqtls.profiles import SYSTEM, Charge, Place, Spent
from pytest_mqtls.virtual.lx106 import profile
from pytest_mqtls.virtual.lx106.image import Image, Symbol
from pytest_mqtls.virtual.lx106.results import ProfileRow
from pytest_mqtls.virtual.lx106.speedscope import speedscope

DELAY = Place("delay", "core_esp8266_wiring.cpp")


def users(function, line):
    return Place(function, "src/main.cpp", line, is_users=True)


def delays(*lines_and_seconds):
    return {
        (users("loop", 60), users("read_sensor", line), DELAY): Spent(waiting_s=time_s)
        for line, time_s in lines_and_seconds
    }


def test_a_new_delay_is_found_among_old_ones_whose_lines_have_moved():
    base, candidate = delays((30, 1.0), (35, 0.05)), delays((33, 1.0), (38, 0.05), (41, 0.25))
    assert profiles.changes(base, candidate) == [
        Charge(users("read_sensor", 41), "delay", Spent(0, pytest.approx(0.25)))
    ]


def test_a_delay_that_grew_or_went_is_named_by_its_line():
    base = delays((30, 1.0), (35, 0.25))
    [grown], [gone] = (
        profiles.changes(base, delays((31, 1.0), (36, 0.5))),
        profiles.changes(base, delays((30, 1.0))),
    )
    assert (grown.caller.line, grown.spent.waiting_s) == (36, 0.25)
    assert (gone.caller.line, gone.spent.waiting_s) == (35, -0.25)


def test_profiles_combine_into_a_mean_and_lose_their_lines_for_a_flame_graph():
    mean = profiles.combined([delays((30, 1.0)), delays((30, 2.0), (35, 1.0))], 1 / 2)
    assert profiles.by_names(mean) == {("loop", "read_sensor", "delay"): Spent(0, 2.0)}


def test_without_debugging_information_the_users_functions_are_told_by_their_names():
    names = ["call_user_start", "_ZL12loop_wrapperv", "loop", "_Z4sendv", "_ZN6Client5writeEv", "_ZL6helperv"]
    names += ["_Z6randoml", "sys_check_timeouts"]
    symbols = [Symbol(name, 0x40201000 + 16 * n, 16, True, True) for n, name in enumerate(names)]
    image = Image("made up", "", b"", 0, [], symbols, {one.name: one.address for one in symbols}, 0)

    def row(computing_s, *outermost_first):
        return ProfileRow(tuple(symbols[n].address + 3 for n in reversed(outermost_first)), computing_s, 0)

    rows = [row(4, 0, 1, 2, 3, 4, 5), row(3, 0, 1, 2, 6), row(2, 0, 7), row(1, 0, 1, 2, 3)]
    send, loop = Place("send", is_users=True), Place("loop", is_users=True)
    assert profiles.charges(profile.resolve(image, rows)) == [
        Charge(send, "Client::write", Spent(4)),
        Charge(loop, "random", Spent(3)),
        Charge(SYSTEM, "sys_check_timeouts", Spent(2)),
        Charge(send, "", Spent(1)),
    ]


def test_the_speedscope_file_has_a_view_of_all_time_and_of_each_kind():
    found = {**delays((41, 0.2)), (users("loop", 61), Place('operator""_x')): Spent(0.003, 0.001)}
    content = json.loads(speedscope(found, "sensor.elf"))
    frames = content["shared"]["frames"]
    assert {"name": "read_sensor", "file": "src/main.cpp", "line": 41} in frames

    def view(number):
        one = content["profiles"][number]
        assert (one["type"], one["unit"], one["endValue"]) == ("sampled", "nanoseconds", sum(one["weights"]))
        return {
            frames[stack[-1]]["name"]: ns for stack, ns in zip(one["samples"], one["weights"], strict=True)
        }

    assert view(0) == {"delay": 200_000_000, 'operator""_x': 4_000_000}
    assert view(1) == {'operator""_x': 3_000_000}
    assert view(2) == {"delay": 200_000_000, 'operator""_x': 1_000_000}
