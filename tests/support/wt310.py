"""A Yokogawa WT310 that speaks SCPI on a loopback socket.

    with Wt310(energy_j) as meter:    # energy_j(start_s, end_s): the truth, on time.monotonic()
        ...                           # kind = "wt310", resource = meter.resource
        meter.kill()

`energy_j` is called from another thread, about the update interval that has just ended.
"""

import math
import time
from collections import deque
from functools import partial

from tests.support.scpi import Instrument, Refused

VOLTAGE_RANGES = (15, 30, 60, 150, 300, 600)
CURRENT_RANGES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
SWITCH = ("ON", "OFF")
# What each may be set to. The first is how the meter is found: as awkward as its last user could leave it.
CHOICES = {
    ":COMMunicate:HEADer": SWITCH,
    ":COMMunicate:VERBose": ("OFF", "ON"),
    ":COMMunicate:REMote": SWITCH,
    ":SYSTem:COMMunicate:COMMand": ("WT300", "WT200"),
    ":STATus:QMESsage": SWITCH,
    ":STATus:FILTer1": ("NEVER", "FALL"),
    ":HOLD": SWITCH,
    ":INPut:MODE": ("RMS", "VMEAN", "DC"),
    ":INPut:CFACtor": ("3", "6"),
    ":INPut:VOLTage:AUTO": SWITCH,
    ":INPut:CURRent:AUTO": SWITCH,
    ":INPut:SYNChronize": ("VOLT", "CURR", "OFF"),
    ":INPut:FILTer:LINE": SWITCH,
    ":MEASure:AVERaging:STATe": SWITCH,
    ":MEASure:MHOLd": SWITCH,
    ":NUMeric:FORMat": ("ASCII",),
}
ILLEGAL = (224, "Illegal parameter value")
OVERLOADS_TO_TRIP = 3


def engineering(value):
    """Five digits, and an exponent that is a multiple of three: 231.00E-03."""
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INF"
    exponent = 3 * math.floor(math.log10(abs(value)) / 3) if value else 0
    return f"{value / 10**exponent:#.5g}E{exponent:+03d}"


class Wt310(Instrument):
    undefined_header = (113, "Undefined header")

    def __init__(self, energy_j, volts=3.3, model="WT310", port=0):
        self._energy_j, self._volts = energy_j, volts
        self.settings = {header: choices[0] for header, choices in CHOICES.items()}
        self.ranges = {"VOLTage": 600, "CURRent": 20}
        self.integrator = "START"
        self.update_s = 0.25
        self.crest = 1.0
        """The current's peak over its mean."""
        self.spoilt = deque()
        """Powers, such as math.nan, to report in place of the next readings."""
        self._items, self._count = ["U", "I", "P", *["NONE"] * 7], 10
        self._origin_s = time.monotonic()
        self._now_s = self._origin_s
        self._cleared = self._measured = self._overloads = 0
        self._values = {}
        commands = {
            "*IDN?": lambda: f"YOKOGAWA,{model},C2PH00001V,F1.03",
            "*CLS": self._clear,
            ":STATus:ERRor?": lambda: '{},"{}"'.format(*(self.errors or [(0, "No error")]).pop(0)),
            ":STATus:EESR?": self._take_events,
            ":COMMunicate:WAIT": self._wait,
            ":INTEGrate:STATe?": self._integrator_state,
            ":INTEGrate:STARt": partial(self._integrate, "START", ("RESET", "STOP"), 842),
            ":INTEGrate:STOP": partial(self._integrate, "STOP", ("START",), 844),
            ":INTEGrate:RESet": partial(self._integrate, "RESET", ("RESET", "STOP", "TIMEUP", "ERROR"), 845),
            ":RATE": self._set_rate,
            ":RATE?": lambda: engineering(self.update_s),
            ":NUMeric:NORMal:NUMber": self._set_count,
            ":NUMeric:NORMal:VALue?": self._read,
        }
        for header in CHOICES:
            commands[header] = partial(self._set, header)
            commands[header + "?"] = partial(self._get, header)
        for side, offered in (("VOLTage", VOLTAGE_RANGES), ("CURRent", CURRENT_RANGES)):
            commands[f":INPut:{side}:RANGe"] = partial(self._set_range, side, offered)
            commands[f":INPut:{side}:RANGe?"] = lambda side=side: engineering(self.ranges[side])
        for place in range(len(self._items)):
            commands[f":NUMeric:NORMal:ITEM{place + 1}"] = partial(self._set_item, place)
        super().__init__(commands, port)

    def force_range(self):
        """What the meter does to protect itself."""
        self.ranges["CURRent"] = 1
        self.settings[":INPut:CURRent:AUTO"] = "ON"

    def execute(self, message):
        self._now_s = time.monotonic()
        return super().execute(message)

    def reply(self, header, value):
        bare = header in ("*IDN?", ":STATus:ERRor?", ":STATus:EESR?", ":NUMeric:NORMal:VALue?")
        if bare or self.settings[":COMMunicate:HEADer"] == "OFF":
            return str(value)
        return f"{header.upper().rstrip('?')} {value}"

    def _need_reset(self):
        if self.integrator != "RESET":
            raise Refused(813, "Invalid operation")

    def _set(self, header, value):
        if value not in CHOICES[header]:
            raise Refused(*ILLEGAL)
        if header.startswith((":INPut", ":MEASure")):
            self._need_reset()
        self.settings[header] = value

    def _get(self, header):
        return {"ON": 1, "OFF": 0}.get(self.settings[header], self.settings[header])

    def _set_range(self, side, offered, value):
        self._need_reset()
        if float(value) * (int(self.settings[":INPut:CFACtor"]) // 3) not in offered:
            raise Refused(*ILLEGAL)
        self.ranges[side] = float(value)

    def _set_rate(self, value):
        self._need_reset()
        update_s = float(value[:-2]) / 1000 if value.endswith("MS") else float(value.rstrip("S"))
        if update_s not in (0.1, 0.25, 0.5, 1, 2, 5):
            raise Refused(*ILLEGAL)
        self.update_s, self._origin_s = update_s, self._now_s
        self._cleared = self._measured = 0

    def _set_count(self, value):
        self._count = int(value)

    def _set_item(self, place, value):
        if (item := value.partition(",")[0]) not in ("U", "I", "P", "IPPEAK", "URANGE", "IRANGE", "NONE"):
            raise Refused(*ILLEGAL)
        self._items[place] = item

    def _integrator_state(self):
        short = {"RESET": "RES", "START": "STAR", "TIMEUP": "TIM", "ERROR": "ERR"}
        verbose = self.settings[":COMMunicate:VERBose"] == "ON"
        return self.integrator if verbose else short.get(self.integrator, self.integrator)

    def _integrate(self, state, allowed_from, code):
        if self.integrator not in allowed_from:
            raise Refused(code, "Integration error")
        self.integrator = state

    def _updates(self):
        return int((self._now_s - self._origin_s) / self.update_s)

    def _signals_updates(self):
        return self.settings[":STATus:FILTer1"] == "FALL" and self.settings[":HOLD"] == "OFF"

    def _clear(self):
        self.errors.clear()
        self._take_events()

    def _take_events(self):
        updated = self._signals_updates() and self._updates() > self._cleared
        self._cleared = self._updates()
        return int(updated)

    def _wait(self, mask):
        if not (int(mask) & 1 and self._signals_updates()):
            self.killed.wait()
        elif self._updates() <= self._cleared:
            # The rest of the message runs at the update, however late this thread wakes.
            self._now_s = self._origin_s + (self._cleared + 1) * self.update_s + 1e-6
            self.killed.wait(self._now_s - time.monotonic())

    def _read(self):
        if self._updates() > self._measured:
            self._measured = self._updates()
            self._values = self._measure(self._origin_s + self._measured * self.update_s)
        return ",".join(engineering(self._values.get(item, math.nan)) for item in self._items[: self._count])

    def _measure(self, end_s):
        watts = self._energy_j(end_s - self.update_s, end_s) / self.update_s
        amps, range_a = watts / self._volts, self.ranges["CURRent"]
        over = abs(amps) > 1.4 * range_a
        self._overloads = self._overloads + 1 if over else 0
        values = {
            "U": self._volts,
            "I": math.inf if over else amps,
            "P": self.spoilt.popleft() if self.spoilt else math.inf if over else watts,
            "IPPEAK": min(amps * self.crest, 1.11 * int(self.settings[":INPut:CFACtor"]) * range_a),
            "URANGE": self.ranges["VOLTage"],
            "IRANGE": range_a,
        }
        if self._overloads >= OVERLOADS_TO_TRIP and range_a <= 0.2:
            self.force_range()
        return values
