"""Each test breaks one run after another. Every run resumes the one before, and the last must finish."""

import signal

import pytest

from tests.support.bench import runs
from tests.support.bench.bench import open_bench

pytestmark = pytest.mark.heavy

CLAIM = "hil_tests/test_connect_time.py::test_tls_connects_more_slowly[ecdhe-rsa-0.1]"
TRIALS = 6
RIG_FAULT, INTERRUPTED = 3, 2
BOUND_S = 90


class Series:
    def __init__(self, bench, out):
        self._bench, self._out = bench, out
        options = ["--mqtls-period=0.5s", f"--mqtls-trials={TRIALS}", f"--mqtls-out={out}"]
        self._command = bench.command(*runs.PYTEST, CLAIM, *options)
        self._kept = []
        runs.preflash(bench.chip)

    def broken(self, harm, status, words=""):
        """Does the harm once the run has shown that it works, by finishing a trial."""
        with runs.running(self._command) as run:
            run.until(lambda: len(runs.trials(self._out)) > len(self._kept))
            before = runs.trials(self._out)
            assert before[: len(self._kept)] == self._kept
            harm(run)
            assert run.status(BOUND_S) == status, run.output
            assert words in run.output
        self._kept = runs.trials(self._out)
        assert self._kept[: len(before)] == before
        summary = runs.summary(self._out)
        assert (summary["finished"], summary["verdicts"]) == (False, [])
        if status > 0:
            assert runs.leftovers(self._bench) == []

    def finish(self):
        status, output = runs.finished(self._command)
        assert status == 0, output
        assert f"with {len(self._kept)} trials" in output
        trials = runs.trials(self._out)
        assert (trials[: len(self._kept)], len(trials)) == (self._kept, 2 * TRIALS)
        assert runs.summary(self._out)["finished"]
        assert runs.leftovers(self._bench) == []
        return output


def test_an_unplugged_port_and_a_corrupt_flash(tmp_path):
    with open_bench(tmp_path) as bench:
        series, flash = Series(bench, tmp_path / "run"), bench.chip.flash
        series.broken(lambda run: bench.unplug(), RIG_FAULT, "cannot open the port")
        bench.plug()

        def wear_out(run):
            flash.stuck = 1000
            flash.corrupt(flash.stuck)

        series.broken(wear_out, RIG_FAULT, "the flash does not keep what is written")
        flash.stuck = None
        series.finish()


def test_a_dead_meter_and_sigterm(tmp_path):
    with open_bench(tmp_path) as bench:
        series = Series(bench, tmp_path / "run")
        series.broken(lambda run: bench.meter.kill(), RIG_FAULT, "has stopped")
        bench.restart_meter()
        series.broken(lambda run: run.process.terminate(), INTERRUPTED, "to resume it")
        series.finish()


def test_a_dead_broker_and_sigkill(tmp_path):
    def kill_broker(run):
        with runs.containers(bench) as (container,):
            container.kill()

    with open_bench(tmp_path, container=True) as bench:
        series = Series(bench, tmp_path / "run")
        series.broken(kill_broker, RIG_FAULT, "broker.log")
        series.broken(lambda run: run.kill_with_its_helpers(), -signal.SIGKILL)
        assert runs.leftovers(bench) == ["rules", "container"]
        assert "left by an earlier run" in series.finish()
