"""Our own workflows, and their install script set to where this copy of the package came from."""

import json
import re
import shlex
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlencode

from pytest_mqtls.cli._scaffold.plan import Plan
from pytest_mqtls.resources import bundled

ON_THE_RIG = ("mqtls-rig.yml", "mqtls-nightly.yml")
HOSTED = ("mqtls-gate.yml", "mqtls-comment.yml")
_SCRIPT = ".github/mqtls-install"


def add(plan: Plan, workflows: tuple[str, ...]) -> None:
    ours = bundled(".github")
    for name in (*(f"workflows/{name}" for name in workflows), "actionlint.yaml"):
        plan.add(Path(".github", name), (ours / name).read_text())
    url = source_url(distribution("pytest-mqtls").read_text("direct_url.json"))
    # Never the bare name, under which a stranger could publish anything.
    line = f"source=({shlex.quote(url) if url else ''})"
    plan.add(_SCRIPT, re.sub("(?m)^source=.*", lambda _: line, (ours / "mqtls-install").read_text()))
    if not url.startswith(("https:", "git+https:")) and not (plan.project / _SCRIPT).exists():
        plan.notes.append(
            f"pytest-mqtls came from {url or 'an unknown place'}, which GitHub's runners cannot reach. "
            f"In {_SCRIPT}, set `source` to (git+https://HOST/PATH@COMMIT), "
            "or to the path of a wheel that you commit."
        )
    project = plan.project.resolve()
    if not (project / ".git").exists() and any((folder / ".git").exists() for folder in project.parents):
        plan.notes.append(
            "GitHub reads .github only at the top of a repository, and its workflows start there. "
            "To use them, run mqtls init at the top."
        )


def source_url(direct_url_json: str | None) -> str:
    """From the installer's record, which holds no password. Empty if there is none."""
    if not direct_url_json:
        return ""
    record = json.loads(direct_url_json)
    url: str = record["url"]
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    more = {
        "sha256": record.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": record.get("subdirectory"),
    }
    fragment = urlencode({key: value for key, value in more.items() if value}, safe="/")
    return f"{url}#{fragment}" if fragment else url
