"""Firmware that does other than it was asked, against the real broker."""

import shutil

import pytest

from pytest_mqtls import FirmwareFailure, Scenario, Tls, open_rig
from pytest_mqtls.resources import bundled


def edited(tmp_path, name, old, new):
    firmware = shutil.copytree(bundled("firmware"), tmp_path / "firmware")
    text = (firmware / "core" / name).read_text()
    assert old in text
    (firmware / "core" / name).write_text(text.replace(old, new))
    return firmware


@pytest.mark.parametrize(
    ("old", "new", "qos", "words"),
    [
        ("job.qos", "(job.qos * 0)", 1, "the QoS is 0, not 1"),
        ("job.qos", "(job.qos > 0)", 2, "the QoS is 1, not 2"),
        ("'x'", "0", 0, "the content of the payload"),
        ("job.payload_bytes", "(job.payload_bytes / 2)", 1, "the size is 20 bytes, not 40"),
        ('"mqtls/"', '"other/"', 0, "the topic is 'other/"),
    ],
)
def test_what_differs_at_the_subscriber_is_named(tmp_path, old, new, qos, words):
    firmware = edited(tmp_path, "publisher.c", old, new)
    with (
        open_rig(firmware=firmware, out=tmp_path / "out") as rig,
        pytest.raises(FirmwareFailure, match=words),
    ):
        rig.measure(Scenario("odp", qos=qos), 6)


def test_a_lost_tls_session_is_a_regression_where_the_base_resumes(tmp_path):
    line = "    progress.crc = progress_checksum();\n"
    firmware = edited(
        tmp_path, "workload.c", line, "memset(&progress.session, 0, sizeof progress.session);" + line
    )
    resumed = Scenario("odp", tls=Tls("ecdhe-rsa", resume=True))
    with open_rig(firmware=firmware, against=str(bundled("firmware")), out=tmp_path / "out", trials=6) as rig:
        verdict = rig.metric("energy_per_wake", resumed).not_regressed()
    assert verdict.outcome == "regressed"
    assert "no longer resumes" in str(verdict)
