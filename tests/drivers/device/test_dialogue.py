import random

import pytest

from pytest_mqtls import Scenario
from pytest_mqtls.drivers.device.console import Parser, encode
from pytest_mqtls.drivers.device.crashes import Crash
from pytest_mqtls.drivers.device.dialogue import Derailed, Dialogue
from pytest_mqtls.drivers.device.job import Job
from pytest_mqtls.drivers.device.timeline import Heard, Timeline
from pytest_mqtls.roles import Endpoint
from tests.drivers.device.scripted import NOISE, READY, ScriptedLine

BAUD = ScriptedLine.baud
DONE = encode("done", {"at_us": 0})
STACK = b"\r\n>>>stack>>>\r\nctx: cont\r\n3fffff40:  3fffdad0 40201a2c\r\n<<<stack<<<"


def job(pattern="odp", count=2):
    return Job(Scenario(pattern), count, Endpoint("192.0.2.1", 1883))


def cycle(index, at_us=1234):
    return encode("cycle", {"index": index, "at_us": at_us})


def run(line):
    dialogue = Dialogue(line)
    assert dialogue.attention()
    return dialogue.run(job())


def test_records_are_found_after_boot_noise_and_across_reads():
    first = NOISE + cycle(0)
    cut = first.index(b"=12") + 3
    line = ScriptedLine((1, first[:cut]), (0.5, first[cut:]), (10, NOISE + cycle(1) + DONE + READY))
    reports = run(line)
    assert [heard.record.number("at_us") for heard in reports] == [1234, 1234, 0]
    assert reports[1].arrived_s - reports[0].arrived_s == pytest.approx(10)


def test_a_line_that_was_not_answered_is_sent_again():
    line = ScriptedLine((1, cycle(0) + cycle(1) + DONE), deaf_to=[1])
    assert len(run(line)) == 3
    assert line.sent[0] == line.sent[1] != line.sent[2]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (ScriptedLine(deaf_to=range(99)), "did not answer line 0"),
        (ScriptedLine((1, cycle(0))), "silent for 91 s after 1 of 2 cycles.*GPIO16"),
        (ScriptedLine(*[(1, b"chatter\n")] * 1000), "silent for 91 s after 0 of 2"),
        (ScriptedLine((1, cycle(0) + READY)), "restarted after 1 of 2 cycles.*power supply"),
        (ScriptedLine((1, cycle(0).replace(b"1234", b"1235") + cycle(1))), "a record was lost"),
        (ScriptedLine((1, cycle(0) + DONE)), "a record was lost"),
    ],
)
def test_a_job_that_goes_astray_ends_in_bounded_time(line, words):
    with pytest.raises(Derailed, match=words):
        run(line)
    assert line.now_s < 100


@pytest.mark.parametrize(
    ("dump", "words"),
    [
        (b"Exception (28):\r\nepc1=0x40201020" + STACK, "CPU raised an exception"),
        (b"Soft WDT reset\r\n\r\nException (4):" + STACK, "software watchdog"),
        (b"rst cause:4, boot mode:(3,6)\r\n\r\nwdt reset", "hardware watchdog"),
        (b"Panic core_esp8266_main.cpp:191 __yield" + STACK, "panicked"),
        (b"Abort called" + STACK, "aborted"),
        (b"Unhandled C++ exception: OOM" + STACK, "C\\+\\+ exception"),
        (b"Stack smashing detected." + STACK, "stack overflowed"),
    ],
)
def test_a_crash_is_named_and_its_whole_dump_kept_however_it_is_cut(dump, words):
    text = b"\r\n" + dump + b"\r\n" + READY
    for size in (1, 7, len(text)):
        with pytest.raises(Crash, match=words) as caught:
            run(ScriptedLine(*((0.001, text[at : at + size]) for at in range(0, len(text), size))))
        assert caught.value.dump == dump


def heard(line, start_s, late_s, noise_s=()):
    [record] = Parser().feed(line)
    sent_s = start_s + record.number("at_us") / 1e6 + len(line) * 10 / BAUD
    return Heard(record, sent_s + late_s, noise_s)


def test_a_host_that_stalls_does_not_move_a_kept_connections_cycles():
    lines = [*(cycle(index, 5000) for index in range(5)), DONE]
    late_s = [0.3, 0.001, 0.2, 0.002, 0.1, 0.25]
    reports = [heard(line, 100 + 10 * index, late_s[index]) for index, line in enumerate(lines)]
    cycles = Timeline(BAUD).cycles(job("co", 5), reports)
    assert [one.start_s for one in cycles] == pytest.approx([100, 110, 120, 130, 140], abs=0.005)
    assert cycles[-1].end_s == pytest.approx(150, abs=0.005)


def test_a_wake_starts_at_the_roms_noise_though_the_firmwares_clock_starts_later():
    draw = random.Random(0)
    wakes_s = [100 + 9.8 * index for index in range(21)]
    lines = [*(cycle(index, 3_000_000) for index in range(20)), DONE]
    reports = [
        heard(
            line, wake_s + 0.09, 0.3 if index == 7 else draw.uniform(0, 0.004), [wake_s - 6, wake_s + 0.001]
        )
        for index, (line, wake_s) in enumerate(zip(lines, wakes_s, strict=True))
    ]
    cycles = Timeline(BAUD).cycles(job("odp", 20), reports)
    assert [one.start_s for one in cycles] == pytest.approx(wakes_s[:-1], abs=0.003)
    assert [one.awake_s for one in cycles] == pytest.approx(
        [3.09 + len(lines[0]) * 10 / BAUD] * 20, abs=0.003
    )
