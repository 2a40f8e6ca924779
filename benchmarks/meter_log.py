"""Times `mqtls analyze` on meter logs of up to 6 million rows: a minute at 100 kS/s.

It fails unless each takes under 5 s and 600 MB, the time is linear in the rows, and a file past the
limit is refused quickly. Run it on an idle machine. Name forms, such as `dates`, to time only those.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 6_000_000
FORMS = ("plain", "decimal commas", "dates", "spaces", "two sessions", "a column of units")
MOST_S, MOST_MB = 5, 600
VOLTS, AWAKE_UA, ASLEEP_UA, AWAKE_SHARE = 3.3, 70_000, 20, 0.3
TRUE_W = VOLTS * (AWAKE_UA * AWAKE_SHARE + ASLEEP_UA * (1 - AWAKE_SHARE)) * 1e-6


def write_log(path, rows, form):
    """As a Nordic PPK2 exports it, or in one of the other forms."""
    import numpy as np
    import polars as pl

    sample = np.arange(rows)
    noise = np.random.default_rng(0).normal(1, 0.02, rows)
    current_ua = np.where(sample % 50_000 < 50_000 * AWAKE_SHARE, AWAKE_UA, ASLEEP_UA) * noise
    times = {"Timestamp(ms)": sample / 100}
    if form == "dates":
        times = {"Time": np.datetime64("2024-01-31T12:00", "us") + sample * 10}
    if form == "two sessions":
        times = {"Timestamp(ms)": sample / 100 + 86_400_000 * (sample >= rows // 2)}
    log = pl.DataFrame({**times, "Current(uA)": current_ua}).with_columns(pl.lit("00000000").alias("D0-D7"))
    if form == "a column of units":
        log = log.select(*times, Current="Current(uA)", Unit=pl.lit("uA"))
    style = {"decimal commas": {"separator": ";", "decimal_comma": True}, "spaces": {"separator": " "}}
    log.write_csv(path, float_precision=3, **style.get(form, {}))


def analyze(path):
    """Seconds, seconds of CPU on all cores together, peak memory in MB, exit code and output."""
    command = [Path(sys.executable).with_name("mqtls"), "analyze", path, "--voltage", str(VOLTS), "--json"]
    start_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    cpu_s = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start_s, cpu_s, usage.ru_maxrss * 1024 / 1e6, process.returncode, output


def main(path, forms):
    missed, seconds = [], {}
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for rows, form in [(ROWS // 2, forms[0]), *((ROWS, form) for form in forms)]:
        # In a process of its own, because a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=write_log, args=(path, rows, form))
        writer.start()
        writer.join()
        seconds[rows, form], cpu_s, peak_mb, code, output = analyze(path)
        if code:
            sys.exit(output)
        power_w = json.loads(output)["metrics"]["power"]["value"]
        took = f"{seconds[rows, form]:5.1f} s ({cpu_s:4.1f} s of CPU) {peak_mb:5.0f} MB"
        print(f"{rows:>10,} rows, {form:<18}{took}  {power_w:.5f} W")
        if seconds[rows, form] >= MOST_S or peak_mb >= MOST_MB or abs(power_w / TRUE_W - 1) > 1e-3:
            missed.append(f"{rows:,} rows, {form}")
    if seconds[ROWS, forms[0]] > 2.5 * seconds[ROWS // 2, forms[0]]:
        missed.append("linear time")

    with path.open("w") as file:
        file.writelines("1,2\n" * 1_000_000 for _ in range(51))
    refusal_s, _, _, code, output = analyze(path)
    print(f"51,000,000 rows: exit {code} after {refusal_s:.1f} s: {output.strip()}")
    if code != 2 or refusal_s >= MOST_S:
        missed.append("quick refusal")
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "log.csv"), sys.argv[1:] or FORMS)
