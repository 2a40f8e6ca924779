"""A product's cycles. They come from its wakes, never from its messages: a silent wake is a cycle too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from pytest_mqtls.errors import PassingFault
from pytest_mqtls.roles import Broker, Clock, Message, Meter, Output, Target
from pytest_mqtls.runners.product.current import Current, NoRise, Span
from pytest_mqtls.trials import Accuracy
from pytest_mqtls.workloads.product import Product

_RISE_S = 3.0
"""From a reset to the first current."""
_LATE = 1.5
"""Periods that a wake may take to come, beside `_RISE_S`."""
_BANNER_S = 0.2
"""How much earlier than the meter's rise the banner may seem to come."""
_KEPT_OUTPUTS = 100_000


class DidNotWake(Exception):
    """By itself, in time."""


@dataclass(frozen=True)
class Wake:
    start_s: float
    asleep_s: float
    end_s: float
    """The next wake or, where the rig wakes the board, the end of the glimpse of its sleep."""
    energies: dict[str, float]
    messages: list[Message]
    """Those that match the product's topic."""
    console: list[bytes]


class _Gap(Exception):
    """The meter missed a reading."""


class _GapsApart:
    """Tells the meter's passing faults, which spoil one wake, from the board's, which spoil the block."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    @property
    def accuracy(self) -> Accuracy:
        return self._meter.accuracy

    def energy_j(self, start_s: float, end_s: float) -> float:
        with self._apart():
            return self._meter.energy_j(start_s, end_s)

    def trace(self, start_s: float, end_s: float) -> list[tuple[float, float]]:
        with self._apart():
            return self._meter.trace(start_s, end_s)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        try:
            yield
        except PassingFault as fault:
            raise _Gap(fault) from None


class Wakes:
    """Of the image that the board holds. Raises `NoRise`, `NoFall` and `DidNotWake`."""

    def __init__(self, product: Product, target: Target, meter: Meter, broker: Broker, clock: Clock) -> None:
        self.unmetered = 0
        """Wakes that were taken again, as the meter could not vouch for them."""
        self._product, self._target, self._broker, self._clock = product, target, broker, clock
        self._meter = _GapsApart(meter)
        self._current = Current(self._meter, clock, target.asleep_w, self._listen)
        self._outputs: list[Output] = []

    def warm_up(self) -> Wake:
        """One wake by a reset, whatever the board was doing. No period is waited for."""
        return self._take(self._by_reset, 1)[0]

    def counted(self, count: int) -> list[Wake]:
        return self._take(self._after_sleep, count)

    def _take(self, wakes: Callable[[], Iterator[Wake]], count: int) -> list[Wake]:
        taken: list[Wake] = []
        most = self.unmetered + count + 2
        while len(taken) < count:
            try:
                for wake in islice(wakes(), count - len(taken)):
                    taken.append(wake)  # one by one, so that a gap loses no other
            except _Gap as gap:
                self.unmetered += 1
                if self.unmetered > most:
                    raise PassingFault(str(gap)) from None
        return taken

    def _after_sleep(self) -> Iterator[Wake]:
        """A wake that is under way began before the block's conditions held."""
        asleep_s = self._current.asleep(self._clock.now(), self._product.timeout_s)
        yield from self._by_reset() if self._product.wake == "reset" else self._by_itself(asleep_s)

    def _by_reset(self) -> Iterator[Wake]:
        while True:
            released_s = self._target.reset()
            self._outputs.clear()
            span = self._current.wake(released_s, _RISE_S, self._product.timeout_s)
            start_s = max(released_s, span.rose_s)
            energies = {
                "wake_energy_j": self._meter.energy_j(start_s, span.fell_s),
                "sleep_energy_j": self._meter.energy_j(span.settled_s, span.seen_s),
                "sleep_s": span.seen_s - span.settled_s,
            }
            messages = self._broker.messages(self._product.topic, released_s)
            yield Wake(
                start_s, span.fell_s, span.seen_s, energies, messages, self._console(self._clock.now())
            )

    def _by_itself(self, asleep_s: float) -> Iterator[Wake]:
        start_s, span = self._next(asleep_s)
        from_s = (asleep_s + start_s) / 2
        self._console(from_s)
        while True:
            end_s, following = self._next(span.seen_s)
            # Mid-sleep, where the clocks' small disagreements cannot move anything to the wrong wake.
            until_s = (span.fell_s + end_s) / 2
            whole_j = self._meter.energy_j(start_s, end_s)
            wake_j = self._meter.energy_j(start_s, span.fell_s)
            energies = {
                "energy_j": whole_j,
                "wake_energy_j": wake_j,
                "sleep_energy_j": whole_j - wake_j,
                "sleep_s": end_s - span.fell_s,
            }
            heard = self._broker.messages(self._product.topic, from_s)
            messages = [message for message in heard if message.time_s < until_s]
            yield Wake(start_s, span.fell_s, end_s, energies, messages, self._console(until_s))
            start_s, span, from_s = end_s, following, until_s

    def _next(self, asleep_s: float) -> tuple[float, Span]:
        """The start of the next wake, and its current. Without a banner, a rise may be only part of sleep."""
        deadline_s = asleep_s + _LATE * (self._product.period_s or 0.0) + _RISE_S
        while asleep_s < deadline_s:
            try:
                span = self._current.wake(asleep_s, deadline_s - asleep_s, self._product.timeout_s)
            except NoRise:
                break
            if self._product.wake == "current":
                return span.rose_s, span
            earliest_s = max(asleep_s, span.rose_s - _BANNER_S)
            for output in self._outputs:
                if output.boot and output.time_s > earliest_s:
                    if output.time_s < span.seen_s:
                        return min(span.rose_s, output.time_s), span  # each can be late, but not early
                    break
            asleep_s = span.seen_s
        raise DidNotWake

    def _listen(self) -> None:
        self._outputs += self._target.listen()
        del self._outputs[:-_KEPT_OUTPUTS]

    def _console(self, until_s: float) -> list[bytes]:
        self._listen()
        texts = [output.text for output in self._outputs if output.time_s <= until_s]
        del self._outputs[: len(texts)]
        return texts
