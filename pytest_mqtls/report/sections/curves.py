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
}
BANDS = "Vertical lines are 95% bands."


def under_loss(everything: Sequence[Measured]) -> Section:
    devices = of_kind(everything, "scenario", "product")
    times, notes = against(
        (one for one in devices if one.workload.get("pattern") == "ce"), "connect_time", ["loss"]
    )
    rates, more = against(devices, "throughput", ["loss"])
    said = f"Connect time runs from the SYN to the CONNACK, and a time-out counts in full. {BANDS}"
    return Section("loss", "Packet loss", said, [*times, *rates], [*notes, *more])


def efficiency(everything: Sequence[Measured]) -> Section:
    found = against(
        of_kind(everything, "scenario", "product"), "efficiency", ["payload_bytes", "loss", "qos"]
    )
    return Section(
        "efficiency", "Efficiency", f"Delivered payload per joule; more is better. {BANDS}", *found
    )


def against(
    everything: Iterable[Measured], metric: str, fields: Sequence[str]
) -> tuple[list[Picture], list[str]]:
    """The pictures, and a note of those that were left out."""
    known = [one for one in everything if one.figures.get(metric, {}).get("value") is not None]
    pictures, omitted = [], 0
    for field in fields:
        lines = families((one for one in known if field in one.workload), field)
        curves = families((one for line in lines if len(line) > 1 for one in line), "tls", field)
        fullest = sorted(curves, key=len, reverse=True)[:_MOST_PER_FIELD]
        omitted += len(curves) - len(fullest)
        pictures += [_picture(family, metric, field) for family in sorted(fullest, key=in_common)]
    return pictures, [f"{omitted} more of {words(metric)} are not drawn; see All figures."] * bool(omitted)


def _picture(family: Sequence[Measured], metric: str, field: str) -> Picture:
    name, axis, factor = _FIELDS[field]
    points: dict[str, dict[float, Record]] = defaultdict(dict)
    for one in family:
        points[one.transport][one.workload[field] * factor] = one.figures[metric]
    colours = [colour_of(transport) for transport in points]
    if len(set(colours)) < len(colours):
        colours = [COLOURS[(number - 1) % len(COLOURS)] for number in range(len(colours))]
    xs = [x for line in points.values() for x in line]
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
    return plots.lines(titles, series, caption, doubling=field != "loss" and 0 < 16 * min(xs) <= max(xs))
