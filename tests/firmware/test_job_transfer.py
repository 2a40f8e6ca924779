"""A job on its way from the host to the firmware's store, and the host's reading of the answers."""

import random

import pytest

from pytest_mqtls.drivers.device.console import Parser, encode
from pytest_mqtls.drivers.device.job import Job, Wifi, started_s
from pytest_mqtls.errors import BadInput, FirmwareFailure, RigFault
from pytest_mqtls.roles import Credentials, Endpoint
from pytest_mqtls.workloads.scenario import Scenario

BROKER = Endpoint("127.0.0.1", 1883)


def record(kind, **fields):
    return Parser().feed(encode(kind, fields))[0]


def stored(output):
    blobs = [bytes.fromhex(line[5:]) for line in output.decode().splitlines() if line.startswith("blob ")]
    assert all(blob.endswith(b"\0") for blob in blobs)
    return [blob[:-1] for blob in blobs]


def answers(output):
    return [(each.kind, each.fields.get("why")) for each in Parser().feed(output)]


def test_any_text_arrives_whole_and_is_never_echoed(harness):
    secrets = ["caf\u00e9 @ home *", "pass word\n" * 30, "user=name", "s3cret"]
    endpoint = Endpoint("127.0.0.1", 1883, username=secrets[2], password=secrets[3])
    job = Job(Scenario("co", period_s=3600), 5, endpoint, Wifi(*secrets[:2]))
    output = harness("job", given=b"".join(job.lines)).stdout
    assert stored(output)[:5] == [text.encode() for text in (job.tag, *secrets)]
    assert b"period_us 3600000000\n" in output
    assert b"damaged refused\n" in output
    said = output.partition(b"period_us")[0]
    assert said == encode("ready") + b"".join(encode("ok", {"line": n}) for n in range(len(job.lines)))


def test_a_repeated_line_does_no_harm(harness):
    job = Job(Scenario("odp"), 1, BROKER, Wifi("home", "p" * 200))
    twice = b"".join(line * 2 for line in job.lines[:-1]) + job.lines[-1]
    assert stored(harness("job", given=twice).stdout)[2] == b"p" * 200


def test_a_job_with_a_line_missing_never_runs(harness):
    job = Job(Scenario("odp"), 1, BROKER, Wifi("home", "p" * 200))
    for lost in range(len(job.lines) - 1):
        output = harness("job", given=b"".join(job.lines[:lost] + job.lines[lost + 1 :])).stdout
        assert not stored(output)
        with pytest.raises(FirmwareFailure, match=r"refused line .*order"):
            job.acknowledges(Parser().feed(output)[-1], 0)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"qos": 3}, "qos"),
        ({"qos": ""}, "qos"),
        ({"payload_bytes": 4097}, "payload_bytes"),
        ({"address": 2**32}, "address"),
        ({"count": -1}, "count"),
        ({"pattern": "other"}, "pattern"),
        ({"ssid": "abc"}, "ssid"),
        ({"ssid": "zz"}, "ssid"),
        ({"colour": "red"}, "field"),
    ],
)
def test_a_bad_field_is_refused_by_name(harness, fields, why):
    assert answers(harness("job", given=encode("job", {"line": 0, **fields})).stdout)[1:] == [
        ("refused", why)
    ]


def test_hello_brings_the_banner_and_an_empty_job_is_refused(harness):
    output = harness("job", given=encode("hello") + encode("run", {"line": 0})).stdout
    assert answers(output) == [("ready", None), ("ready", None), ("refused", "incomplete")]


def test_both_ends_agree_on_the_room_for_secrets(harness):
    most = 3584 - 1 - 13 - 1
    job = Job(Scenario("odp"), 1, BROKER, Wifi(password="p" * most))
    assert stored(harness("job", given=b"".join(job.lines)).stdout)[2] == b"p" * most
    more = encode("job", {"line": len(job.lines) - 1, "wifi_password": "70"})
    assert answers(harness("job", given=b"".join(job.lines[:-1]) + more).stdout)[-1][0] == "refused"
    with pytest.raises(BadInput, match="room for 3584; the largest is wifi_password"):
        Job(Scenario("odp"), 1, BROKER, Wifi(password="p" * (most + 1)))


def test_random_fields_never_upset_the_firmware(harness):
    rng = random.Random(3)
    names = ["tag", "key", "certificate", "ssid", "qos", "suite", "count", "line"]
    lines = []
    for _ in range(100):
        name = rng.choice(names)
        for line in range(60):
            name = rng.choice(names) if rng.random() < 0.03 else name
            lines.append(encode("job", {"line": line} | {name: rng.randbytes(rng.randint(0, 96)).hex()}))
    kinds = {kind for kind, _ in answers(harness("job", given=b"".join(lines)).stdout)}
    assert kinds == {"ready", "ok", "refused"}


def test_a_record_becomes_a_cycle_on_the_hosts_clock():
    job = Job(Scenario("odp"), 9, BROKER)
    report = record(
        "cycle", index=7, at_us=3_500_000, join_us=2_000_000, rssi_dbm=-61, channel=6, connect_us=250_000
    )
    start_s = started_s(report, 104.0, baud=report.size_bytes * 100)
    cycle = job.cycle(report, start_s, 110.4)
    assert (cycle.start_s, cycle.awake_s, cycle.connect_s) == (pytest.approx(100.4), 3.5, 0.25)
    assert cycle.timings == {"join_s": 2.0, "rssi_dbm": -61, "channel": 6}
    assert cycle.id == f"{job.tag}000007/40"
    assert job.tag != Job(Scenario("odp"), 9, BROKER).tag


def test_unusable_credentials_are_named(tmp_path):
    with pytest.raises(RigFault, match="needs the broker's certificate"):
        Job(Scenario("ce", tls="ecdhe-rsa"), 1, BROKER)
    (junk := tmp_path / "junk").write_text("not PEM")
    with pytest.raises(RigFault, match="junk must be a PEM certificate"):
        Job(Scenario("ce", tls="ecdhe-rsa"), 1, Endpoint("127.0.0.1", 1, credentials=Credentials(junk, junk)))
