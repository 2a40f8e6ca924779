"""What a column's heading says: a name and a unit."""

import re
import unicodedata
from dataclasses import dataclass

_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_PREFIX_WORDS = {"": 1.0, "kilo": 1e3, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_WORDS = {"W": ("watt",), "A": ("amp", "ampere"), "V": ("volt",), "J": ("joule",), "s": ("sec", "second")}
# In any letter case, so MW is a milliwatt: nothing on a bench draws megawatts.
_UNITS = {
    **{prefix + si.lower(): (si, scale) for si in _WORDS for prefix, scale in _PREFIXES.items()},
    **{
        prefix + word + plural: (si, scale)
        for si, words in _WORDS.items()
        for word in words
        for plural in ("", "s")
        for prefix, scale in (_PREFIX_WORDS | _PREFIXES).items()
    },
    **{prefix + "wh": ("J", 3600 * scale) for prefix, scale in _PREFIXES.items()},
    "minutes": ("s", 60.0),
    "hours": ("s", 3600.0),
    "days": ("s", 86400.0),
}
# As the last word of a name, these more often mean something else: latency_min.
_SHORT_TIMES = {"min": ("s", 60.0), "h": ("s", 3600.0), "d": ("s", 86400.0)}
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_LAST_WORD = re.compile(r"(?:(.*?)(?:\sin\s|[\s_/-]+|(?<=[a-z]{3})(?=[A-Z])))?([^\W_]+)")
_WITHIN = re.compile(r"(?i)(.+?)[\s_(\[]+([muμ][wavs])[\s_)\]]+(.+)")
_TIME = re.compile(
    r"(elapsed|unix|epoch|rel|relative)?(t|ts|time|timestamp|datetime|date|elapsed|epoch)(utc)?"
)


def si_unit(written: str) -> tuple[str, float] | None:
    """The SI unit, and how many of it one of these is."""
    word = written.strip("()[]").replace(" ", "").casefold()
    return _UNITS.get(word) or _SHORT_TIMES.get(word)


def plain(name: str) -> str:
    """`Power W`, `power_w` and `POWER (W)` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Heading:
    number: int
    """From 1."""
    text: str
    stem: str
    """The plain name, without its unit."""
    unit: str
    """As written, if at all."""

    @classmethod
    def parse(cls, number: int, text: str, unit: str = "") -> "Heading":
        """`unit` is what a row below the headings says."""
        stem = name = unicodedata.normalize("NFKC", text)
        last = _LAST_WORD.fullmatch(name)
        before, word = (last[1] or "", last[2]) if last else ("", "")
        if match := _BRACKETED.fullmatch(name):
            stem, unit = match[1], match[2].strip()
        elif word.casefold() in _UNITS or (si_unit(word) and _TIME.fullmatch(plain(before))):
            stem, unit = before, unit or word
        elif match := _WITHIN.fullmatch(name):
            stem, unit = match[1] + match[3], unit or match[2]
        return cls(number, text, plain(stem), unit)

    @property
    def si(self) -> tuple[str, float]:
        """A unit that is not known stays as it is."""
        return si_unit(self.unit) or (self.unit, 1.0)

    @property
    def names_time(self) -> bool:
        return bool(_TIME.fullmatch(self.stem)) or (not self.stem and self.si[0] == "s")

    def __str__(self) -> str:
        return f"column {self.number} ({self.text!r})" if self.text else f"column {self.number}"
