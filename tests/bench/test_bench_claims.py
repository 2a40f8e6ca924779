import json

import pytest

from tests.support.bench import runs
from tests.support.bench.bench import open_bench
from tests.support.bench.chip import PASSWORD, SSID, Model

pytestmark = pytest.mark.heavy

# Three claims about the same two workloads, which share their trials.
CLAIMS = [
    "test_tls_costs_energy_under_loss[ecdhe-rsa-loss=2%]",
    "test_tls_costs_throughput_under_loss[ecdhe-rsa-loss=2%]",
    "test_tls_costs_energy_at_every_qos[0-ecdhe-rsa-loss=2%]",
]
QUICK_TO_JOIN = Model(boot_s=0.03, join_s=0.02, cpu_mhz=160)
"""Leaves most of a short period to the handshake."""


def test_hil_tests_decide_tls_against_plain_under_loss(tmp_path):
    tests = [f"hil_tests/test_lossy_link.py::{claim}" for claim in CLAIMS]
    with open_bench(tmp_path, container=True, model=QUICK_TO_JOIN) as bench:
        # The kernel's drops have no seed, so now and then 36 trials leave it open, and it takes more.
        for count in (36, 72):
            out = tmp_path / f"run-{count}"
            options = ["--loss=2%", "--mqtls-period=0.55s", f"--mqtls-trials={count}", f"--mqtls-out={out}"]
            status, output = runs.finished(
                bench.command(*runs.PYTEST, *tests, f"--rig={bench.rig}", *options)
            )
            assert status == 0, output
            summary = runs.summary(out)
            outcomes = {verdict["claim"]: verdict["outcome"] for verdict in summary["verdicts"]}
            if outcomes["P11"] != "inconclusive":
                break
        assert bench.chip.flash.writes > 0, "esptool must have flashed the blank chip"
        assert runs.leftovers(bench) == []

    assert outcomes.pop("P13") in ("holds", "inconclusive"), output  # deliveries alone need more trials
    assert outcomes == {"P11": "holds", "P19": "holds"}, output
    assert all(verdict["modelled"] for verdict in summary["verdicts"])
    parts = summary["parts"][summary["rig"]]
    assert (parts["device"]["kind"], parts["broker"]["kind"]) == ("emulated esp8266", "container")
    assert parts["meter"]["identity"].startswith("emulated YOKOGAWA WT310")

    trials = [json.loads(line) for line in runs.trials(out)]
    assert all(set(trial["values"]) == set(trial["modelled"]) for trial in trials)
    assert any(trial["values"]["block_loss_up"] for trial in trials)
    assert any(trial["values"].get("block_loss_down") for trial in trials)
    published = output.encode() + b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    for secret in (SSID.encode(), PASSWORD.encode()):
        assert secret not in published
        assert secret.hex().encode() not in published
