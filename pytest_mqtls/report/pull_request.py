"""A run's `summary.md` as a job summary or a comment. A fork's code may have written that file."""

import re
from pathlib import Path

from pytest_mqtls.report.markdown import CODE

COMMENT_BYTES = 65_536
JOB_SUMMARY_BYTES = 1_048_576

_MISSING = "The run left no summary. The job's log says why.\n"
_CUT = "\nThe rest does not fit here: see `summary.md` in the run's artifact.\n"
_BREAK = "&#8203;"
_HARMLESS = {
    "<": "&lt;", "&": "&amp;", "@": f"@{_BREAK}", "://": f":{_BREAK}//", "www.": f"www{_BREAK}.",
    "\\": "\\\\", "[": "\\[", "`": "\\`",
}  # fmt: skip
# A command stays as it is only where it surely is code: alone, after a paragraph that is no list's item.
_COMMAND = rf"\n\n[A-Z][a-z ,]+:\n\n{CODE}mqtls [ -~]*(?=\n\n)"
_OURS = rf"{_COMMAND}|<details><summary>[\d,]+ [a-z]+</summary>(?=\n\n)|</details>"
# First what `markdown.summary` writes itself, which stays as it is.
_ACTIVE = re.compile(
    rf"({_OURS}|\\[\\`*\[\]|#~$_]|&lt;|&gt;|&amp;|<br>|@{_BREAK}|:{_BREAK}//)"
    rf"|{'|'.join(map(re.escape, _HARMLESS))}"
)


def marker(gate: str) -> str:
    return f"<!-- pytest-mqtls gate: {gate} -->\n"


def comment(folder: Path, gate: str, commit: str, result: str, run_url: str) -> str:
    """The first line is GitHub's word on the job, whatever the summary says."""
    head = f"{marker(gate)}**mqtls/{gate}: {result}** for {commit} ([log and report]({run_url}))\n\n"
    return head + summary(folder, COMMENT_BYTES - len(head.encode()))


def summary(folder: Path, most_bytes: int = JOB_SUMMARY_BYTES) -> str:
    """With no link, image, mention or HTML but folds. The worst comes first, so the end is what is cut."""
    file = folder / "summary.md"
    if file.is_symlink() or not file.is_file():
        return _MISSING
    with file.open("rb") as stream:
        raw = stream.read(most_bytes + 1).decode(errors="replace")
    safe = _ACTIVE.sub(lambda found: found[1] or _HARMLESS[found[0]], raw).encode()
    if len(safe) <= most_bytes:
        return safe.decode()
    return safe[: safe.rfind(b"\n", 0, most_bytes - len(_CUT)) + 1].decode() + _CUT
