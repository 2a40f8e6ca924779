"""Results as people read them."""

from pathlib import Path

from pytest_mqtls.report import markdown
from pytest_mqtls.store.files import write_atomically
from pytest_mqtls.store.runs import read_summary


def write_reports(folder: Path, history: Path | None = None) -> None:
    """Everything in a run's folder that can be made again from its summary and its trials."""
    write_atomically(folder / "summary.md", markdown.summary(read_summary(folder)))
