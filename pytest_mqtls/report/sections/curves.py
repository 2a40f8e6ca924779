"""A metric against one field of the workload, with a line per transport, as in Prantl 2021."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pytest_mqtls.report import plots
from pytest_mqtls.report.measured import Measured, families, in_common, of_kind
from pytest_mqtls.report.panels import COLOURS, Picture, Section, colour_of, heading, words
from pytest_mqtls.report.wording import Record

_MOST_PER_FIELD = 3
# How a title names the field, its axis, and the factor from the stored value to that axis.
_FIELDS = {
    "loss": ("loss", "packet loss in each direction (%)", 100),
    "payload_bytes": ("payload", "payload (bytes)", 1),
    "qos": ("QoS", "QoS level", 1),
    "clients": ("clients", "concurrent clients", 1),
    "period_s": ("period", "time between messages (s)", 1),
    "timeout_s": ("time-out", "time-out (s)", 1),
}
_OF_EFFICIENCY = ("payload_bytes", "loss", "qos")
_USUAL_METRICS = {
    "scenario": ("power", "awake_time"),
    "product": ("power", "awake_time"),
    "http": ("request_rate",),
    "mqtt": ("total_rate",),
}
"""For each kind, the first of these that the run has is drawn."""
BANDS = "Vertical lines are 95% bands. Figures of one metric share their scale."


def under_loss(everything: Sequence[Measured]) -> Section:
    devices = of_kind(everything, "scenario", "product")
    times, notes = against(
        (one for one in devices if one.workload.get("pattern") == "ce"), "connect_time", ["loss"]
    )
    rates, more = against(devices, "throughput", ["loss"])
    said = f"Connect time runs from the SYN to the CONNACK, and a time-out counts in full. {BANDS}"
    return Section("loss", "Packet loss", said, [*times, *rates], [*notes, *more])


def efficiency(everything: Sequence[Measured]) -> Section:
    found = against(of_kind(everything, "scenario", "product"), "efficiency", _OF_EFFICIENCY)
    return Section(
        "efficiency", "Efficiency", f"Delivered payload per joule; more is better. {BANDS}", *found
    )


def other_fields(everything: Sequence[Measured]) -> Section:
    """Whichever other number the run varied, such as the period."""
    pictures, notes = [], []
    for kind, metrics in _USUAL_METRICS.items():
        members = of_kind(everything, kind)
        numbers = {
            field: None for one in members for field, value in one.workload.items() if _is_number(value)
        }
        fields = [field for field in numbers if field not in _OF_EFFICIENCY or "power" not in metrics]
        for metric in metrics:
            drawn, omitted = against(members, metric, fields)
            pictures += drawn
            notes += omitted
            if drawn:
                break
    return Section("varied", "Other settings", f"What else this run varied. {BANDS}", pictures, notes)


def against(
    everything: Iterable[Measured], metric: str, fields: Sequence[str]
) -> tuple[list[Picture], list[str]]:
    """The pictures, and a note of those that were left out."""
    members, omitted = list(everything), 0
    chosen: list[tuple[list[Measured], str]] = []
    for field in fields:
        lines = families((one for one in members if _is_number(one.workload.get(field))), field)
        # Only now are figures asked for, since each takes a while to compute.
        known = (
            [one for one in line if one.figures.get(metric, {}).get("value") is not None]
            for line in lines
            if len(line) > 1
        )
        curves = families((one for line in known if len(line) > 1 for one in line), "tls", "suite", field)
        fullest = sorted(curves, key=len, reverse=True)[:_MOST_PER_FIELD]
        omitted += len(curves) - len(fullest)
        chosen += [(family, field) for family in sorted(fullest, key=in_common)]
    pictures = [_picture(family, metric, field, chosen) for family, field in chosen]
    return pictures, [f"{omitted} more of {words(metric)} are not drawn; see All figures."] * bool(omitted)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _picture(
    family: Sequence[Measured], metric: str, field: str, drawn: Sequence[tuple[Sequence[Measured], str]]
) -> Picture:
    """`drawn` is every family and field with which it shares its scales."""
    name, axis, factor = _FIELDS.get(field, (words(field), words(field), 1))
    points: dict[str, dict[float, Record]] = defaultdict(dict)
    for one in family:
        points[one.transport][one.workload[field] * factor] = one.figures[metric]
    colours = [colour_of(transport) for transport in points]
    if len(set(colours)) < len(colours):
        colours = [COLOURS[(number - 1) % len(COLOURS)] for number in range(len(colours))]
    xs = sorted(
        {one.workload[field] * factor for others, across in drawn if across == field for one in others}
    )
    beside = [one.figures[metric] for others, _ in drawn for one in others]
    first = family[0].figures[metric]
    titles = plots.Titles(
        f"{heading(metric)} against {name}",
        in_common(family),
        axis,
        words(metric),
        first["unit"],
        first["modelled"],
    )
    series = [plots.Line(one, colour, points[one]) for one, colour in zip(points, colours, strict=True)]
    caption = "\n".join(dict.fromkeys(text for one in family for text in one.figures[metric]["warnings"]))
    doubling = field != "loss" and 0 < 16 * min(xs) <= max(xs)
    return plots.lines(titles, series, caption, beside, xs, doubling=doubling)
