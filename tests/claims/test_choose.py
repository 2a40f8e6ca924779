"""`mqtls choose`: its race on devices with known lives, and the command on the virtual rig."""

import json
import random

import pytest

from pytest_mqtls.claims.choose import Needs, choose
from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.errors import BadInput
from pytest_mqtls.report.choice import sentences
from pytest_mqtls.roles import Build
from pytest_mqtls.stats.battery import Use
from pytest_mqtls.store.ledger import Ledger
from pytest_mqtls.trials import Accuracy, Plan, Trial
from tests.support.projects import Project

USE = Use.of(2500, period_s=600)


class Device:
    """QoS 0 is cheapest and loses a fifth of its messages; TLS costs 0.3 J a wake, and resumed 0.1 J."""

    def __init__(self, repeatable=True, offset_w=0.0):
        self.repeatable, self.meter, self.cycles = repeatable, Accuracy("meter", offset_limit_w=offset_w), {}

    def plan(self, workload):
        return Plan(30 if self.repeatable else 5, 60, 12, workload.period_s, repeatable=self.repeatable)

    def build(self, workload):
        return "build"

    def run(self, workload, count, seed):
        self.cycles[str(workload)] = self.cycles.get(str(workload), 0) + count
        draws, tls = random.Random(seed), workload.security
        extra_j = (0.1 if tls.resume else 0.3) + 0.3 * (tls.suite != "ecdhe-ecdsa") if tls else 0
        wake_j = 0.5 + 0.2 * workload.qos + 0.3 * workload.wait_for_ack + extra_j
        sleep_w, sleep_s = 0.05 if workload.pattern == "co" else 0.00005, workload.period_s - 3
        trials = []
        for _ in range(count):
            values = {
                "duration_s": workload.period_s, "awake_s": 3, "sleep_s": sleep_s, "timeout_s": 20,
                "wake_energy_j": wake_j + draws.gauss(0, 0.02), "sleep_energy_j": sleep_w * sleep_s,
                "delivered": float(draws.random() > 0.2 or workload.qos > 0),
            }  # fmt: skip
            trials.append(Trial(workload.record(), values, "build", {"device": self.meter}))
        return trials


def chosen(tmp_path, device=None, use=USE, **needs):
    device = device or Device()
    loop = Loop(lambda *_: device, Ledger(tmp_path / "trials.jsonl"), "model")
    return choose(loop, Build(), Needs(600, 40, 0, **needs), use)


@pytest.mark.parametrize("repeatable", [True, False])
def test_the_cheapest_wins_and_hopeless_rows_are_dropped_early(tmp_path, repeatable):
    device = Device(repeatable)
    choice = chosen(tmp_path, device)
    assert choice["recommended"].startswith("odp plain qos0 40B")
    assert "acked" not in choice["recommended"]
    days = [29_700 / 86_400 / ((joules + 0.00005 * 597) / 600) for joules in (0.5, 0.6)]
    assert choice["ranking"][0]["value"] == pytest.approx(days[0], rel=0.02)
    assert choice["tls_cost"]["low"] - 1 < days[0] - days[1] < choice["tls_cost"]["high"] + 1
    assert max(count for name, count in device.cycles.items() if name.startswith("co")) == 31


def test_requirements_exclude_rows_which_then_come_last(tmp_path):
    choice = chosen(tmp_path, min_delivery=0.95, require_tls=True)
    best, reasons = choice["ranking"][0], [row.get("excluded") for row in choice["ranking"]]
    assert (best["workload"]["tls"], best["workload"]["qos"]) == ("ecdhe-ecdsa+resumed", 1)
    assert best["delivered"]["low"] > 0.95
    assert reasons == sorted(reasons, key=bool)
    assert {"no TLS", "delivers under 95%"} <= set(reasons)


def test_if_nothing_can_be_shown_to_do_it_says_so_and_names_the_nearest(tmp_path):
    choice = chosen(tmp_path, min_delivery=1.0)
    assert choice["recommended"] is None
    said = " ".join(sentences(choice))
    assert "No configuration meets" in said
    assert "delivers 100.0%" in said


def test_a_winner_without_forward_secrecy_comes_with_a_tied_row_that_has_it(tmp_path):
    choice = chosen(tmp_path, require_tls=True)
    rows = {row["workload"]["tls"]: row for row in reversed(choice["ranking"])}
    static, ecdhe = (rows[f"{suite}+resumed"] | {"beaten_by": 0} for suite in ("static-rsa", "ecdhe-rsa"))
    choice |= {"recommended": static["name"], "tls_cost": None}
    assert "is: sleep, ecdhe-rsa+resumed" in " ".join(sentences(choice | {"ranking": [static, ecdhe]}))
    beaten = ecdhe | {"beaten_by": 1}
    assert "ecdhe" not in " ".join(sentences(choice | {"ranking": [static, beaten]}))


def test_a_meter_that_cannot_see_sleep_asks_for_its_current_and_the_run_resumes(tmp_path):
    device = Device(offset_w=0.0006)
    with pytest.raises(BadInput, match="--sleep-current"):
        chosen(tmp_path, device)
    assert chosen(tmp_path, device, Use.of(2500, period_s=600, sleep_current_a=2e-5))["recommended"]
    assert min(device.cycles.values()) == 31


@pytest.mark.heavy
def test_the_command_on_the_virtual_rig(tmp_path):
    with Project(tmp_path).start(
        "-m", "pytest_mqtls.cli", "choose", "--period=7d", "--trials=60", "--out=out"
    ) as run:
        output = run.communicate(timeout=600)[0]
    assert run.returncode == 0, output
    assert "Use deep sleep between messages, with no TLS" in output
    assert "If joining Wi-Fi takes 0.17 s" in output
    choice = json.loads((tmp_path / "out/choice.json").read_text())
    fast, slow = (end["ranking"][0]["value"] for end in choice["join_range"])
    assert fast > choice["ranking"][0]["value"] > slow
    assert "Battery life against delivery" in (tmp_path / "out/report.html").read_text()
