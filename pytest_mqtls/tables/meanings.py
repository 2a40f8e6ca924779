"""What a column's name says about its values."""

import re

from pytest_mqtls.tables.headings import Heading

_COUNTER = re.compile(
    r"(?i)(.*[\s_-])?(id|index|idx|n|no\.?|nr|seq|run|row|trial|sample|cycle|build|night|day)|#"
    r"|(run|build|trial|sample|cycle)[\s_-]?(number|num|#)|iteration|sequence"
)
_SETTING = re.compile(
    r"(payload|message|msg|packet)(size|length|len)?|size|qos|seed|threads|clients|iterations"
)
_COMMIT = re.compile(r"(git)?(commit|sha1?|hash|rev|revision)(id|sha|hash)?")
_NAMED_UNITS = {"power": "W", "current": "A", "volt": "V", "energy": "J"}

_FAULT = re.compile(
    r"\b(err(or)?s?|fail\w*|loss\w*|lost|drop\w*|miss\w*|retr\w+|timeouts?|timed|crash\w*|resets?|reconnect\w*"
    r"|un(deliver|success|ack|sent)\w*|not|duplicates?)\b"
)
_ENDURANCE = re.compile(r"\b(life\w*|uptime|mtbf|autonomy|endurance|battery (days|hours|runtime))\b")
_COST = re.compile(
    r"\b(\w*time|elapsed|latency|delay|duration|jitter|rtt|energy|power|current|charge|cost|overhead|cycles|us(ed|age))\b"
)
_MERIT = re.compile(
    r"\b(deliver\w*|success\w*|succeeded|receiv\w+|arrived|acked|ok|pass(ed)?|pdr|prr|availability|reliability"
    r"|accuracy|yield|coverage|hits?|free|available|headroom|rate|speed(up)?|ops|[fqrt]ps|score|snr|rssi)\b"
)
_SURE_MERIT = re.compile(r"efficien|throughput|goodput|bandwidth")
_MEMORY = re.compile(r"\b(heap|stack|ram|memory|flash|wire|image)\b")
_FRACTION = re.compile(
    r"deliver|timed out|success|loss|lost|fail|error|fraction|share|\bp[dr]r\b|availab|reliab|yield|accura"
)


def is_counter(heading: Heading) -> bool:
    return bool(_COUNTER.fullmatch(heading.text)) and not re.search(r"(?i)per[\s_-]", heading.text)


def is_setting(heading: Heading) -> bool:
    """Something that the experimenter chose, rather than measured."""
    return bool(_SETTING.fullmatch(heading.stem))


def is_commit(heading: Heading) -> bool:
    return bool(_COMMIT.fullmatch(heading.stem))


def is_version(heading: Heading) -> bool:
    return bool(re.fullmatch(r".*(version|release)|tag|ver|firmware|fw", heading.stem))


def named_unit(heading: Heading) -> str:
    """The SI unit that the name implies, if any."""
    if heading.names_time:
        return "s"
    return next((unit for word, unit in _NAMED_UNITS.items() if word in heading.stem), "")


def larger_is_better(name: str, unit: str = "") -> bool | None:
    """None if neither the name nor the SI unit tells."""
    # In `energy_per_delivered_byte`, what comes before "per" decides.
    words, _, per = _words(name).partition(" per ")
    if _FAULT.search(words):
        return False
    if _ENDURANCE.search(words):
        return True
    if unit in ("s", "J", "W", "A"):
        return False
    if _SURE_MERIT.search(words):
        return True
    if re.search(r"/ ?(m?s|sec\w*|min\w*|m?j|joule|w|watt)$|bps$|hz$", unit.lower()):
        return not re.match(r"[mun]?[jw]/", unit.lower()) and not _COST.search(words)
    if _COST.search(words):
        return False
    if _MERIT.search(words) or per in ("min", "minute", "hour", "day"):
        return True
    return False if _MEMORY.search(words) else None


def whole_of(name: str, unit: str) -> float | None:
    """The most that a fraction of this name can be: 1, or 100 if it is a percentage."""
    words = _words(name)
    if unit not in ("", "%") or not _FRACTION.search(words) or _COST.search(words):
        return None
    return 100.0 if unit else 1.0


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
