"""Figures that are zero, leak or are not counted, through the real loop and gate, on scripted devices."""

from pathlib import Path

import pytest

from pytest_mqtls import FirmwareFailure, Product, Scenario
from pytest_mqtls.claims.loop import Loop
from pytest_mqtls.claims.rig import Rig
from pytest_mqtls.errors import BadInput, Inconclusive, MissingPart, NeverGivesUp
from pytest_mqtls.gate.base_build import Base
from pytest_mqtls.gate.comparison import Comparison
from pytest_mqtls.gate.gate import Gate
from pytest_mqtls.roles import Build
from pytest_mqtls.stats.gate import Regression
from pytest_mqtls.store.ledger import Ledger
from pytest_mqtls.trials import Plan, Trial

PLAIN = Scenario("odp")
SKETCH = Product(image="sketch.elf", topic="#")


class Scripted:
    """`figures(cycle)` gives the values of each cycle of a block."""

    def __init__(self, name, figures, repeatable):
        self.name, self.figures, self.repeatable = name, figures, repeatable

    def plan(self, workload):
        return Plan(block=10, look=60, looks=2, trial_s=10, repeatable=self.repeatable, metered=False)

    def build(self, workload):
        return self.name

    def run(self, workload, count, seed):
        usual = {"duration_s": 10, "timeout_s": 9.5, "awake_s": 3}
        return [Trial(workload.record(), usual | self.figures(n), self.name) for n in range(count)]


@pytest.fixture
def gate_of(tmp_path):
    def make(base, candidate, *, repeatable=True, allowed=0.0):
        devices = {"old": Scripted("old", base, repeatable), "new": Scripted("new", candidate, repeatable)}
        loop = Loop(lambda _, build: devices[build.firmware.name], Ledger(tmp_path / "trials.jsonl"), "rig")
        comparison = Comparison(loop, Build(Path("new")))

        def compare(rule):
            rule = Regression(rule.formula, "", rule.detect, rule.larger_is_better, allowed=allowed)
            return comparison.decide(rule, Base("main", Build(Path("old")))).finding

        return Rig(loop, comparison.candidate, Gate(compare)), loop.journal.current

    return make


def always(**values):
    return lambda cycle: values


def once(name):
    """In the first cycle that is ever run."""
    values = iter([1])
    return lambda cycle: {name: next(values, 0)}


@pytest.mark.parametrize(
    ("before", "after", "allowed", "change", "note"),
    [
        (0, 0, 0, "none", "zero in both builds"),
        (0, 1, 0, "regressed", "regressed: from 0 to 1"),
        (0, 1, 0.5, "regressed", "regressed: from 0 to 1"),
        (0, 1, 1, "accepted", "from 0 to 1, which has been accepted"),
        (1, 0, 0, "improved", "improved: -100.0%"),
    ],
)
def test_a_figure_may_be_zero(gate_of, before, after, allowed, change, note):
    rig, results = gate_of(always(flash_erases=before), always(flash_erases=after), allowed=allowed)
    assert bool(rig.not_regressed(PLAIN, flash_erases=0.1)) == (change != "regressed")
    [record] = [answer.record() for answer in results.shown]
    assert (record["change"], record["notes"]) == (change, [note])


@pytest.mark.parametrize(("repeatable", "outcome"), [(True, "regressed"), (False, "inconclusive")])
def test_one_event_convicts_only_where_both_builds_had_the_same_luck(gate_of, repeatable, outcome):
    rig, _ = gate_of(always(flash_erases=0), once("flash_erases"), repeatable=repeatable)
    assert rig.not_regressed(PLAIN, flash_erases=0.1).outcome == outcome


def test_delivery_that_rises_from_zero_is_a_gain(gate_of):
    rig, _ = gate_of(always(delivered=0), always(delivered=1))
    assert "improved: from 0 to 1" in str(rig.not_regressed(PLAIN, delivered=0.1))


def test_a_sketchs_own_number_that_is_always_zero_is_refused(gate_of):
    rig, _ = gate_of(always(reported_retries=0), always(reported_retries=0))
    with pytest.raises(BadInput, match="assert a bound instead"):
        rig.not_regressed(SKETCH, retries=0.1)


def test_what_is_not_counted_is_left_out_and_said(gate_of):
    counted = always(wire_bytes=500, flash_erases=0, console_bytes=9, static_ram_bytes=900)
    rig, results = gate_of(counted, counted)
    assert rig.not_regressed(PLAIN, cpu_time=0.1, wire_bytes=0.1)
    [answer] = results.shown
    assert answer.finding.unseen == ("this rig does not count CPU time, stack or heap",)
    with pytest.raises(BadInput, match="only the emulated chip"):
        rig.not_regressed(PLAIN, cpu_time=0.1)


def test_a_figure_that_only_one_build_has_is_not_left_out(gate_of):
    rig, _ = gate_of(always(cpu_s=1), always())
    with pytest.raises(BadInput, match="only the base has this figure"):
        rig.not_regressed(PLAIN, awake_time=0.1, cpu_time=0.1)


def test_a_missing_meter_skips_a_green_but_hides_no_red(gate_of):
    rig, _ = gate_of(always(flash_erases=0), once("flash_erases"), repeatable=False)
    with pytest.raises(Inconclusive):
        bool(rig.not_regressed(PLAIN, power=0.1, flash_erases=0.1))
    with pytest.raises(MissingPart):
        rig.not_regressed(PLAIN, power=0.1, awake_time=0.1)


@pytest.mark.parametrize(
    ("used_bytes", "leaks"),
    [
        (lambda cycle: 8 * cycle, True),
        (lambda cycle: 8 * (cycle // 7) + 200 * (cycle % 3 == 2), True),
        (lambda cycle: 8 * min(cycle, 50), False),  # a buffer that fills
        (lambda cycle: 8 * (cycle % 24), False),  # one that is sent and emptied
    ],
)
def test_a_heap_that_goes_on_shrinking_is_a_leak_also_in_both_builds(gate_of, used_bytes, leaks):
    def figures(cycle):
        return {"least_free_heap_bytes": 40_000 - used_bytes(cycle)}

    verdict = gate_of(figures, figures)[0].not_regressed(PLAIN, least_free_heap=0.02)
    assert (not verdict, "the heap leaks" in str(verdict)) == (leaks, leaks)


def stays_awake(cycle):
    raise NeverGivesUp("it did not sleep")


def test_a_build_that_learns_to_give_up_passes(gate_of):
    verdict = gate_of(stays_awake, always())[0].not_regressed(SKETCH, awake_time=0.1)
    assert verdict
    assert "the base never gives up" in str(verdict)


@pytest.mark.parametrize("base", [always(), stays_awake])
def test_a_build_that_never_gives_up_fails(gate_of, base):
    with pytest.raises(FirmwareFailure, match="did not sleep"):
        gate_of(base, stays_awake)[0].not_regressed(SKETCH, awake_time=0.1)
