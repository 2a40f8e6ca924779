import html
import json
import os
import re
import subprocess
from dataclasses import replace

import pytest

from pytest_mqtls.report import write_reports
from tests.report.runs import captures, grid, store, verdict

pytestmark = pytest.mark.heavy

WIDTHS = (340, 800, 1280)
TRAP = "<script>window.trapped = 1</script><img src=x onerror='window.trapped = 1'>" + "W" * 200
# The report has no script of its own, so a page around it does the looking.
FRAMES = """<!doctype html><body>%s<pre id="seen"></pre><script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const shown = () => all(".verdict .band").filter(band => band.checkVisibility()).length;
  const folded = shown();
  all("details:not([open]) > summary").forEach(summary => summary.click());
  const [range, band] = ["range", "band"].map(name => all(`.verdict .${name}`)[0].getBoundingClientRect());
  return {
    folded, unfolded: shown(),
    sideways: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    pictures: all("img").map(image => image.naturalWidth > 0),
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    trapped: "trapped" in frame.contentWindow || page.scripts.length > 0,
    refuted_is_outside: band.width > 20 && band.left > range.right,
    text: page.body.innerText,
  };
}));
</script>"""


def test_the_page_works_offline_at_every_width(tmp_path):
    verdicts = [verdict(f"test_a[{number}]", "holds", 1.5, 1.2, 1.8, above=1.0) for number in range(12)]
    verdicts.append(verdict(f"test_b[{TRAP}]", "refuted", 1.5, 1.2, 1.8, below=1.0))
    trials = [replace(trial, name=f"{trial.name} {TRAP}") for trial in grid()]
    trials += captures("ecdhe-rsa", client_hello=1, handshake=8, transaction=10)
    write_reports(store(tmp_path, trials, verdicts))
    frames = "".join(f'<iframe src="report.html" width="{width}" height="800"></iframe>' for width in WIDTHS)
    (tmp_path / "frames.html").write_text(FRAMES % frames)

    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]
    command += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout

    seen = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert [TRAP in one.pop("text") for one in seen] == [True] * len(WIDTHS)
    expected = {"folded": 1, "unfolded": 13, "sideways": False, "pictures": [True] * 5, "fetched": 0}
    assert seen == [expected | {"trapped": False, "refuted_is_outside": True}] * len(WIDTHS)
