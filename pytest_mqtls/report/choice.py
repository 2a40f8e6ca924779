"""A choice of configuration in words, the same in the terminal and the page."""

from collections.abc import Iterator, Sequence

from pytest_mqtls.report import wording
from pytest_mqtls.report.wording import Record

HEADING = ("rank", "beaten by", "days", "95% band", "delivered", "95% band", "configuration")


def short_name(row: Record) -> str:
    workload = row["workload"]
    pattern = "sleep" if workload["pattern"] == "odp" else "stay on"
    acked = " acked" * workload["wait_for_ack"]
    return f"{pattern}, {workload['tls'] or 'plain'}, QoS {workload['qos']}{acked}"


def cells(row: Record) -> Sequence[str]:
    delivered = row["delivered"]
    return (
        str(row["rank"] or "-"),
        str(row["beaten_by"]) if row["rank"] else "-",
        _days(row["value"]) + "*" * row["modelled"],
        f"{_days(row['low'])} to {_days(row['high'])}",
        f"{delivered['value']:.1%}",
        f"{delivered['low']:.1%} to {delivered['high']:.1%}",
        short_name(row) + (f" ({row['excluded']})" if "excluded" in row else ""),
    )


def sentences(choice: Record) -> Iterator[str]:
    rows = {row["name"]: row for row in choice["ranking"]}
    if choice["recommended"] is None:
        yield "No configuration meets the requirements."
        if nearest := rows.get(choice["nearest"]):
            yield f"The nearest is {_described(nearest)}: {_outcome(nearest)}."
        return
    best = rows[choice["recommended"]]
    yield f"Use {_described(best)}: {_outcome(best)}."
    tied = [row for row in choice["ranking"][1:] if row["beaten_by"] == 0]
    if tied:
        yield f"The trials cannot tell it from {len(tied)} more, which nothing beats either."
    if str(best["workload"]["tls"]).startswith("static-rsa"):
        yield "Static RSA has no forward secrecy."
        if safer := next((row for row in tied if str(row["workload"]["tls"]).startswith("ecdhe")), None):
            yield f"One that has it, and is not shown to be worse, is: {short_name(safer)}."
    if cost := choice["tls_cost"]:
        days = f"{_days(cost['value'])} days ({_days(cost['low'])} to {_days(cost['high'])})"
        yield f"TLS costs {days}, with its best configuration ({short_name(rows[cost['tls']])})."
    for end in choice.get("join_range", ()):
        yield _at_an_end(end)
    yield from (f"Warning: {warning}." for warning in best["warnings"])


def _at_an_end(end: Record) -> str:
    if end["same"]:
        winner = "the winner stands"
    elif end["recommended"]:
        winner = f"the winner is another: {short_name(end['ranking'][0])}"
    else:
        winner = "nothing meets the requirements"
    cost = f", and TLS costs {_days(end['tls_cost']['value'])} days" if end["tls_cost"] else ""
    return f"If joining Wi-Fi takes {end['join_s']:g} s, {winner}{cost}."


def _described(row: Record) -> str:
    workload = row["workload"]
    pattern = (
        "deep sleep between messages" if workload["pattern"] == "odp" else "a connection that stays open"
    )
    suite, _, resumed = (workload["tls"] or "").partition("+")
    transport = f"TLS ({suite}{', resuming its session' * bool(resumed)})" if suite else "no TLS"
    waiting = ", waiting for TCP's acknowledgement" * workload["wait_for_ack"]
    return f"{pattern}, with {transport} and QoS {workload['qos']}{waiting}"


def _outcome(row: Record) -> str:
    modelled = " (modelled)" * row["modelled"]
    return f"it lasts {_days(row['value'])} days{modelled} and delivers {row['delivered']['value']:.1%}"


def _days(days: float | None) -> str:
    return (
        "inf"
        if days is None
        else f"{days:,.0f}"
        if abs(days) >= 100
        else wording.number(float(f"{days:.3g}"))
    )
