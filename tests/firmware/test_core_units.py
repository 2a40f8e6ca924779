"""The publisher against answers that Mosquitto never gives, and the clock at its wrap."""

import pytest

from pytest_mqtls.drivers.device.job import Job
from pytest_mqtls.roles import Endpoint
from pytest_mqtls.workloads.scenario import Scenario

CONNACK = "20020000"


def publish(harness, answers, index=4, **scenario):
    job = Job(Scenario("odp", **scenario), 1, Endpoint("127.0.0.1", 1883))
    ended = harness("publish", index, given=b"".join(job.lines) + bytes.fromhex(answers))
    return ended.stdout.partition(b"packets\n")[2].replace(job.tag.encode(), b"T" * 12), ended.stderr.decode()


def test_the_packets_are_those_of_mqtt_311(harness):
    sent, outcome = publish(harness, CONNACK + "50020005 70020005", qos=2, payload_bytes=200)
    connect = b"\x10\x1e\x00\x04MQTT\x04\x02\x00\x50\x00\x12mqtls-TTTTTTTTTTTT"
    message = b"\x34\xe4\x01\x00\x18mqtls/TTTTTTTTTTTT000004\x00\x05" + b"x" * 200
    assert (sent, outcome) == (connect + message + b"\x62\x02\x00\x05", "done 0 usable")


def test_a_late_pubrec_is_released_but_not_taken_for_this_messages(harness):
    sent, outcome = publish(harness, CONNACK + "50020004 70020004", qos=2)
    assert sent.endswith(b"\x62\x02\x00\x04")
    assert outcome == "timeout 0 usable"


def test_the_packet_identifier_is_never_zero(harness):
    assert publish(harness, CONNACK + "40020001", index=65535, qos=1)[1] == "done 0 usable"


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ("20020005", "connack 5 spoilt"),
        (b"HTTP/1.1".hex(), "protocol 72 spoilt"),
        ("40020005", "protocol 64 spoilt"),
        (CONNACK + CONNACK, "protocol 32 spoilt"),
        (CONNACK + "40030005", "protocol 64 spoilt"),
        (CONNACK + "4002", "timeout 0 spoilt"),
        (CONNACK, "timeout 0 usable"),
    ],
)
def test_a_wrong_answer_is_a_failure(harness, answers, outcome):
    assert publish(harness, answers, qos=1)[1] == outcome


@pytest.mark.parametrize("start_us", [0, 2**31 - 5000, 2**32 - 5000, 2**32 - 1])
def test_a_deadline_lasts_as_long_across_the_wrap(harness, start_us):
    assert harness("wait", start_us).stdout == b"10000"
