"""python -m tests.support.bench [--container] [-- COMMAND...]"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from pytest_mqtls.errors import MqtlsError
from tests.support.bench.bench import open_bench
from tests.support.bench.chip import Model

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.support.bench",
        description="An emulated ESP8266, network and WT310. Its figures are modelled, not measured.",
    )
    parser.add_argument("--container", action="store_true", help="Mosquitto in a private Docker; needs root")
    parser.add_argument("--join", type=float, default=Model.join_s, metavar="S", help="time to join Wi-Fi")
    parser.add_argument("command", nargs="*", help="after --, a program to run on the bench")
    options = parser.parse_args()
    if os.geteuid():
        if options.container:
            parser.error("--container needs root")
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]])
    for number in _STOPS:
        signal.signal(number, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="mqtls-bench-") as folder,
        open_bench(
            folder, container=options.container, model=Model(join_s=options.join), name="emulated-bench"
        ) as bench,
    ):
        return _run(bench, options.command) if options.command else _serve(bench)


def _run(bench, command):
    with subprocess.Popen(bench.command(*command)) as process:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the command too
        for number in _STOPS[1:]:
            signal.signal(number, lambda number, _: process.send_signal(number))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _serve(bench):
    nsenter, *rest = bench.command("pytest", "hil_tests", "--mqtls-period", "0.5s")
    with open("/proc/self/uid_map") as mapping:  # noqa: PTH123
        mapped = mapping.read().split()[2] == "1"
    user = [f"--user=/proc/{os.getpid()}/ns/user", "--preserve-credentials"] if mapped else []
    print(f"# {bench.rig}\n{bench.rig.read_text()}")
    print(
        f"The bench runs until Ctrl-C. In another terminal:\n\n{shlex.join([nsenter, *user, *rest])}",
        flush=True,
    )
    with suppress(KeyboardInterrupt):
        signal.pause()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MqtlsError as error:
        sys.exit(str(error))
