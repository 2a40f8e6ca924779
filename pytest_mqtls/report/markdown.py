"""`summary.md`, which CI shows as the job's summary and as the pull request's comment."""

import re
from collections.abc import Iterable, Sequence

from pytest_mqtls.report import headline, wording
from pytest_mqtls.report.wording import Record
from pytest_mqtls.stats.verdicts import published_lines
from pytest_mqtls.store.summary import Summary


def text(raw: object) -> str:
    """Users' words, which must not turn into markup, a link or a mention."""
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8203;", "://": ":&#8203;//"}
    flat = " ".join(str(raw).split())
    return re.sub(
        r"[\\`*\[\]|#~$<>&@]|://|\b_|_\b", lambda found: entities.get(found[0], "\\" + found[0]), flat
    )


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)]


def summary(run: Summary) -> str:
    verdicts = sorted(run["verdicts"], key=lambda verdict: wording.OUTCOMES.index(wording.outcome(verdict)))
    state = text(headline.state(run).replace("no verdict", "No verdict") + headline.qualifier(run))
    lines = [
        f"## pytest-mqtls on {text(run['rig'])}: {state}",
        "",
        text(wording.totals(run).capitalize()) + ".",
    ]
    lines += [f"\n**{text(line)}**" for line in (*run.get("closing", ()), *headline.notices(run))]
    if verdicts:
        heading = ("Claim", "Verdict", "Value", "Band", "Trials", "That", "Notes")
        lines += ["", *_table(heading, map(_row, verdicts))]
    if any(verdict["modelled"] for verdict in verdicts):
        lines += ["", text(wording.MODELLED)]
    if run.get("undecided"):
        rows = ([text(one["test"]), one["status"], text(one["message"])[:1000]] for one in run["undecided"])
        lines += ["", *_table(("No verdict", "Status", "Why"), rows)]
    if meant := headline.subject(run):
        lines += ["", *(f"- {what.capitalize()}: {text(which)}" for what, which in meant.items())]
    commit = f"Commit {head[:12]}, seed" if (head := run.get("commit")) else "Seed"
    return "\n".join([*lines, "", f"{commit} {run['seed']}.", ""])


def _row(verdict: Record) -> list[str]:
    notes = [
        verdict.get("expected"),
        *verdict["notes"],
        *verdict["warnings"],
        *published_lines(dict(verdict)),
    ]
    if "base" in verdict:
        notes.insert(0, f"{wording.value(verdict['base'])} before, {wording.value(verdict['candidate'])} now")
    cells = (
        verdict["claim"] or str(verdict["test"] or "").partition("::")[2],
        wording.outcome(verdict),
        wording.value(verdict),
        wording.band(verdict),
        verdict["trials"],
        wording.statement(verdict),
    )
    return [*map(text, cells), "<br>".join(text(note) for note in notes if note)]
