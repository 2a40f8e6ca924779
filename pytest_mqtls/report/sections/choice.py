"""What `mqtls choose` found: battery life against delivery, and the ranking."""

from pathlib import Path

from pytest_mqtls.claims import choose
from pytest_mqtls.report import choice as words
from pytest_mqtls.report import plots
from pytest_mqtls.report.panels import Panel, Section, Table, colour_of
from pytest_mqtls.report.wording import Record
from pytest_mqtls.store.files import parse_record, read_bytes


def section(folder: Path) -> Section:
    file = folder / "choice.json"
    if not file.exists():
        return Section("choice", "", "", [])
    choice = parse_record(read_bytes(file), file, choose.FORMAT)
    rows = choice["ranking"]
    points: dict[str, list[tuple[Record, Record]]] = {}
    for row in rows:
        points.setdefault((row["workload"]["tls"] or "plain").partition("+")[0], []).append(
            (row["delivered"], row)
        )
    modelled = any(row["modelled"] for row in rows)
    subtitle = f"every {choice['period_s']:g} s, at {choice['loss'] * 100:g}% loss"
    titles = plots.Titles("Battery life against delivery", subtitle, "delivered", "life", "days", modelled)
    series = [(name, colour_of(name), pairs) for name, pairs in points.items()]
    panels: list[Panel] = [
        plots.scatter(
            titles,
            series,
            "Each point is a configuration, with its 95% bands. The best lie at the top right.",
        ),
        Table("Configurations, best first", words.HEADING, [words.cells(row) for row in rows]),
    ]
    notes = [f"Cannot run: {name}: {why}" for name, why in choice["unable"].items()]
    return Section("choice", "Which configuration to use", " ".join(words.sentences(choice)), panels, notes)
