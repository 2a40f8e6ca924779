import json
import sys

import pytest

from tests.support.bench import runs
from tests.support.bench.bench import open_bench

pytestmark = pytest.mark.heavy

WITHOUT_PRIVILEGE = ("unshare", "--map-user=1000", "--map-group=1000")


def test_one_command_starts_the_bench_without_root_and_doctor_finds_it_well(tmp_path):
    bench = [*WITHOUT_PRIVILEGE, sys.executable, "-m", "tests.support.bench", "--"]
    status, output = runs.finished([*bench, *runs.MQTLS, "doctor", "--period=0.5", f"--out={tmp_path}/run"])
    assert status == 0, output
    for line in ("device +kind emulated esp8266, mac 02:00:", "TLS .*modelled", "applied loss +30% asked"):
        pytest.LineMatcher(output.splitlines()).re_match_lines([f"ok +{line}"])


def test_reset_waits_for_the_holder_and_clears_what_it_left_and_doctor_names_a_missing_board(tmp_path):
    with open_bench(tmp_path) as bench:
        runs.preflash(bench.chip)
        measure = bench.command(*runs.MQTLS, "measure", "ce", "--loss=0.1", f"--out={tmp_path}/run")
        with runs.running(measure) as holder:
            holder.until(lambda: runs.leftovers(bench))
            with runs.running(bench.command(*runs.MQTLS, "reset")) as reset:
                reset.until(lambda: f"is held by process {holder.process.pid} " in reset.output)
                assert runs.leftovers(bench) == ["rules"]
                holder.kill_with_its_helpers()
                assert reset.status() == 0, reset.output
                assert "removed the nftables rules" in reset.output
        assert runs.leftovers(bench) == []

        bench.unplug()
        status, output = runs.finished(bench.command(*runs.MQTLS, "doctor", "--json", f"--out={tmp_path}/dr"))
    assert status == 3, output
    checks = {check["part"]: check for check in json.loads(output[output.index("{") :])["checks"]}
    assert [checks[part]["status"] for part in ("broker", "meter", "device")] == ["ok", "ok", "failed"]
    assert "check the cable" in checks["device"]["detail"]
