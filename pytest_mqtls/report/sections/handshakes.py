"""What the kind of certificate costs, and where a handshake's time goes, as in Suarez-Albela 2017."""

from collections.abc import Iterator, Sequence

from pytest_mqtls.report import scale, wording
from pytest_mqtls.report.measured import Measured, families, in_common, of_kind
from pytest_mqtls.report.panels import (
    COLOURS,
    MOST_PANELS,
    Bar,
    Bars,
    Panel,
    Part,
    Section,
    Stack,
    Stacks,
    colour_of,
    heading,
)
from pytest_mqtls.report.sections import curves

_COSTS = {
    "scenario": ("connect_time", "energy_per_wake", "wire_bytes"),
    "http": ("server_energy_per_request", "client_energy_per_request", "request_rate"),
}
_MOST_FAMILIES = 2
# Each is a time since the SYN. The step that ends there has this name.
_STEPS = {
    "client_hello_time": "to ClientHello",
    "server_hello_time": "to ServerHello",
    "client_key_exchange_time": "to ClientKeyExchange",
    "handshake_time": "to the handshake's end",
    "first_payload_time": "to the first payload",
    "transaction_time": "to the last byte",
}


def ecc_against_rsa(everything: Sequence[Measured]) -> Section:
    panels: list[Panel] = []
    notes = []
    for kind, metrics in _COSTS.items():
        loaded = [one for one in of_kind(everything, kind) if not one.workload.get("capture")]
        both = [
            family
            for family in families(loaded, "tls")
            if all(any(key in one.transport.split("+")[0] for one in family) for key in ("-rsa", "-ecdsa"))
        ]
        for family in sorted(both, key=len, reverse=True)[:_MOST_FAMILIES]:
            panels += _bars(family, metrics)
        if len(both) > _MOST_FAMILIES:
            notes.append(
                f"Bars are drawn for {_MOST_FAMILIES} of {len(both)} loads; All figures has the rest."
            )
        if kind == "http" and both:
            panels += curves.against(loaded, metrics[0], ["payload_bytes", "clients"])[0]
    words = "Workloads that differ only in their TLS set-up. Thin lines are 95% bands."
    return Section("ecc", "ECC against RSA", words, panels, notes)


def _bars(family: Sequence[Measured], metrics: Sequence[str]) -> Iterator[Bars]:
    for metric in metrics:
        rows = [
            Bar(one.transport, one.figures[metric], colour_of(one.transport))
            for one in family
            if metric in one.figures
        ]
        if rows:
            yield Bars(heading(metric), in_common(family), rows)


def steps(everything: Sequence[Measured]) -> Section:
    captured = families((one for one in of_kind(everything, "http") if one.workload["capture"]), "tls")
    secured = [family for family in captured if any(one.workload["tls"] for one in family)]
    panels = [
        Stacks("One transaction", in_common(family), [_timeline(one, family) for one in family], wide=True)
        for family in sorted(secured, key=len, reverse=True)[:MOST_PANELS]
    ]
    words = "From the SYN to the response's last byte, as captured. With no TLS, the handshake is TCP's."
    notes = [f"{len(panels)} of {len(secured)} captures are drawn."] * (len(panels) < len(secured))
    return Section("handshake", "Handshake steps", words, panels, notes)


def _timeline(one: Measured, family: Sequence[Measured]) -> Stack:
    parts, reached_s = [], 0.0
    for (metric, name), colour in zip(_STEPS.items(), COLOURS, strict=False):
        if metric in one.figures:
            step_s = max(0.0, one.figures[metric]["value"] - reached_s)
            parts.append(Part(name, step_s, f"{step_s * 1000:.3f} ms", colour))
            reached_s += step_s
    whole = scale.prefixed(
        one.figures["transaction_time"], [other.figures["transaction_time"] for other in family]
    )
    return Stack(one.transport, f"{wording.value(whole)}, band {wording.band(whole)}", parts)
