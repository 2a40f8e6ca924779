"""How many gates `mqtls bisect` needs to find one culprit among 32 commits of the starter firmware.

    python benchmarks/bisect_commits.py [CULPRIT]

The culprit, counted from 1, adds a pause of 150 ms. Every other commit adds a comment, so each is built.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMITS = 32
PUBLISH = "publisher_publish(progress.index, deadline);"
PAUSE = "for (struct deadline pause = deadline_in(150 * MILLISECOND_US); deadline_wait(pause);) {}\n"
MQTLS = (sys.executable, "-m", "pytest_mqtls.cli")
GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def main(culprit: int) -> int:
    with tempfile.TemporaryDirectory() as folder:

        def run(*argv: str) -> str:
            return subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        run(*GIT, "init", "-q")
        run(*MQTLS, "init")
        source = Path(folder, "firmware/core/workload.c")
        for number in range(COMMITS + 1):
            text = source.read_text() + f"/* Commit {number}. */\n"
            source.write_text(text.replace(PUBLISH, PAUSE + PUBLISH) if number == culprit else text)
            run(*GIT, "add", "-A")
            run(*GIT, "commit", "-q", "-m", f"Commit {number}")
        began_s = time.monotonic()
        found = json.loads(run(*MQTLS, "bisect", "--json", f"HEAD~{COMMITS}"))
    taken_s = time.monotonic() - began_s
    print(f"{found['subject']}, for {', '.join(found['metrics'])}: {found['gates']} gates in {taken_s:.0f} s")
    return int(found["subject"] != f"Commit {culprit}")


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 21))
