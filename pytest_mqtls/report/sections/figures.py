"""Every workload's main figures, and where their uncertainty comes from."""

from collections.abc import Sequence

from pytest_mqtls.report import budget, wording
from pytest_mqtls.report.measured import Measured, of_kind
from pytest_mqtls.report.panels import Section, Stack, Stacks, Table, heading
from pytest_mqtls.report.wording import Record
from pytest_mqtls.stats.metrics import catalogue
from pytest_mqtls.stats.published import as_published

_ENERGIES = ("energy_per_wake", "energy_per_cycle")
_DEVICE = ("connect_time", "delivered", "throughput", "power", *_ENERGIES, "efficiency", "wire_bytes")
_HTTP = ("request_rate", "server_energy_per_request", "client_energy_per_request", "server_power")
_MAIN = {
    "scenario": ("Scenario", _DEVICE),
    "product": (
        "Product",
        ("awake_time", "delivered", *_ENERGIES, "sleep_power", "power", "efficiency"),
    ),
    "http": ("HttpLoad", (*_HTTP, "handshake_time", "wire_bytes", "frames")),
    "mqtt": (
        "MqttLoad",
        ("total_rate", "delivered", "message_time_p50", "connect_time", "server_cpu_per_message"),
    ),
}
_BUDGETED = ("connect_time", "energy_per_wake", "efficiency", *_HTTP[:2], "total_rate")
_PUBLISHED = {"connect_time": "s", "throughput": "B/s", "power": "W", "efficiency": "B/J"}
_UNFOLDED_ROWS = 12


def budgets(everything: Sequence[Measured]) -> Section:
    panels = []
    for metric in _BUDGETED:
        banded = [one for one in everything if _relative(one.figures.get(metric))]
        banded.sort(key=lambda one: -_relative(one.figures[metric]))
        if banded:
            ends = [banded[0], *banded[1:][-1:]]
            subtitle = f"the widest and the narrowest of {len(banded)}" if len(banded) > 2 else ""
            panels.append(Stacks(heading(metric), subtitle, [_budget(one, metric) for one in ends]))
    words = (
        "The standard uncertainty u, and each source's share of its square. Each verdict has its own, above."
    )
    return Section("budget", "Uncertainty budget", words, panels)


def _relative(figure: Record | None) -> float:
    return abs(figure["u"] / figure["value"]) if figure and figure["value"] and figure["u"] else 0.0


def _budget(one: Measured, metric: str) -> Stack:
    figure = one.figures[metric]
    total = f"u = {float(f'{100 * _relative(figure):.2g}'):g}%{'*' * figure['modelled']}"
    return Stack(one.name, total, budget.parts(figure), budget.advice(figure))


def tables(everything: Sequence[Measured]) -> Section:
    panels = []
    warnings: dict[str, None] = {}
    for kind, (title, wanted) in _MAIN.items():
        members = sorted(of_kind(everything, kind), key=_natural_order)
        metrics = [metric for metric in wanted if any(metric in one.figures for one in members)]
        # What a user's sketch reports is in no catalogue.
        metrics += dict.fromkeys(
            name for one in members for name in one.figures.metrics if _is_reported(name, one)
        )
        rows = [
            [one.name, f"{len(one.trials):,}", *(one.figures.get(metric, "") for metric in metrics)]
            for one in members
        ]
        for figure in (cell for row in rows for cell in row if not isinstance(cell, str)):
            warnings |= dict.fromkeys(figure["warnings"])
        if rows:
            columns = ["Workload", "Trials", *map(heading, metrics)]
            panels.append(Table(title, columns, rows, folded=len(rows) > _UNFOLDED_ROWS))
    published = [_published(one) for one in sorted(of_kind(everything, "scenario"), key=_natural_order)]
    if published:
        title = "As published: by the formulas of Prantl 2021, which decide nothing"
        panels.append(Table(title, ["Workload", *map(heading, _PUBLISHED)], published, folded=True))
    words = "Each value over its 95% band. mqtls analyze gives every metric, and trials.csv every trial."
    return Section("figures", "All figures", words, panels, list(warnings))


def _is_reported(name: str, one: Measured) -> bool:
    return one.workload["kind"] == "product" and name not in catalogue("product")


def _natural_order(one: Measured) -> list[tuple[float, str]]:
    fields = [
        one.workload[name]
        for name in sorted(one.workload, key=lambda name: (name == "tls", name != "pattern"))
    ]
    return [(value, "") if isinstance(value, int | float) else (0, str(value or "")) for value in fields]


def _published(one: Measured) -> list[str]:
    figures = as_published(one.trials)
    return [one.name] + [
        wording.as_published(
            figures[metric], figures[f"{metric}_band"], unit + "*" * one.figures[metric]["modelled"]
        )
        if metric in figures and metric in one.figures
        else ""
        for metric, unit in _PUBLISHED.items()
    ]
