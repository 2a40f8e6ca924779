"""The broker host's TCP. The times are those of Linux's own, as the emulated bench traces them."""

from itertools import pairwise

import pytest

from tests.support.virtual_network import ACK, SYN, mqtt_connect, mqtt_publish, mqtt_subscribe

ECHO = mqtt_connect() + mqtt_subscribe(b"echo")
MESSAGE = mqtt_publish(b"echo", b"x" * 2000)


def gaps_s(segments):
    return [later.time_s - earlier.time_s for earlier, later in pairwise(segments)]


def test_a_syn_ack_is_sent_six_times_at_doubling_gaps(net):
    device = net.connection()
    device.deaf = True
    device.transmit(SYN)
    net.wait(600)
    assert gaps_s(device.heard) == pytest.approx([1, 2, 4, 8, 16], rel=0.04)


def test_data_is_sent_again_at_doubling_gaps_and_given_up_at_last(net):
    device = net.connect(mqtt_connect(will=b"last"))
    device.deaf = True
    device.write(b"\xc0\0")
    net.wait(3600)
    answers = [segment for segment in device.heard if segment.data == b"\xd0\0"]
    assert gaps_s(answers)[:4] == pytest.approx([0.21, 0.43, 0.85, 1.68], abs=0.01)
    assert len(answers) == 16
    assert net.happened("message")[0].time_s == pytest.approx(930, abs=15)


@pytest.mark.parametrize(
    ("lost_syn_acks", "segments", "timeout_s"), [(0, 4, 0.21), (1, 4, 3.13), (2, 1, 3.13)]
)
def test_lost_syn_acks_make_the_first_flight_wary(net, lost_syn_acks, segments, timeout_s):
    device = net.connection()
    device.deaf = True
    for _ in range(lost_syn_acks):
        device.transmit(SYN)
        net.wait(0.6)
    device.deaf = False
    device.transmit(SYN)
    net.wait()
    net.connect(mqtt_connect(b"other") + b"\x31" + mqtt_publish(b"kept", b"x" * 2000)[1:])  # retained
    device.deaf, before = True, len(device.heard)
    device.write(mqtt_connect() + mqtt_subscribe(b"kept"))
    net.wait(4)
    data = [segment for segment in device.heard[before:] if segment.data]
    assert gaps_s(data)[:segments] == pytest.approx([0] * (segments - 1) + [timeout_s], abs=0.01)


def test_the_third_repeated_ack_brings_the_segment_at_once(net):
    device = net.connect(ECHO)
    device.deaf = True
    device.write(MESSAGE)
    for repeats in (1, 2, 3):
        before = len(device.heard)
        device.transmit(ACK)
        net.wait(0.01)
        assert [segment.data for segment in device.heard[before:]] == [MESSAGE[:536]] * (repeats == 3)


@pytest.mark.parametrize("window", [536, 100])
def test_a_window_that_opens_unannounced_is_found(net, window):
    device = net.connect(ECHO)
    device.read()
    device.window = 0
    device.write(MESSAGE)
    net.wait(1000)
    assert device.read() == b""
    device.window = window
    net.wait(300)
    assert device.read() == MESSAGE
    assert max(len(segment.data) for segment in device.heard) == window
