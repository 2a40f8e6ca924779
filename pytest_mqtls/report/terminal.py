"""Plain-text tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pytest_mqtls.report import wording
from pytest_mqtls.report.wording import Record
from pytest_mqtls.stats.verdicts import published_lines
from pytest_mqtls.store.summary import Summary


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]


def verdict_table(summary: Summary, *, details: bool) -> Iterator[tuple[str, str]]:
    """Each line, with the outcome that it shows."""
    verdicts = summary["verdicts"]
    rows = [
        (
            one["claim"] or "-",
            wording.value(one),
            wording.band(one),
            wording.outcome(one),
            str(one["trials"]),
            wording.statement(one),
        )
        for one in verdicts
    ]
    if rows:
        heading, *lines = aligned([("claim", "value", "band", "verdict", "trials", "that"), *rows])
        yield heading, ""
        for line, verdict in zip(lines, verdicts, strict=True):
            yield line, wording.outcome(verdict)
            notes = verdict["notes"] if details or verdict["outcome"] == "inconclusive" else []
            for note in [*notes, *verdict["warnings"], *(published_lines(verdict) if details else ())]:
                yield f"       {note}", ""
    if any(verdict["modelled"] for verdict in verdicts):
        yield wording.MODELLED, ""
    yield wording.totals(summary), ""


def figure_table(figures: Mapping[str, Record], published: Mapping[str, float] | None = None) -> list[str]:
    """Estimates by name. `published` adds the paper's own figures and bands, which decide nothing."""
    published = published or {}
    rows = [("metric", "value", "95% band", "largest term", "as published" if published else "")]
    for name, figure in figures.items():
        beside = (
            f"{published[name]:.4g} +/- {round(published[f'{name}_band'], 9):.2g}"
            if name in published
            else ""
        )
        rows.append(
            (name, wording.value(figure), wording.band(figure), next(iter(figure["budget"]), ""), beside)
        )
    warned: dict[str, list[str]] = defaultdict(list)
    for name, figure in figures.items():
        for warning in figure["warnings"]:
            warned[warning].append(name)
    warnings = [
        f"{'all' if len(names) == len(figures) > 1 else ', '.join(names)}: {warning}"
        for warning, names in warned.items()
    ]
    modelled = [wording.MODELLED] if any(figure["modelled"] for figure in figures.values()) else []
    return [*aligned(rows), *warnings, *modelled]
