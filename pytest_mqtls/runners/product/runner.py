"""Runs a `Product`: builds it, flashes it, and watches it from outside."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import cast

from pytest_mqtls.errors import BadInput, FirmwareFailure, MqtlsError, NeverConnected, PassingFault, RigFault
from pytest_mqtls.roles import Build, Target
from pytest_mqtls.runners import metering
from pytest_mqtls.runners.base import Roles, Runner
from pytest_mqtls.runners.impairment import Impairment
from pytest_mqtls.runners.product.current import NoFall, NoRise
from pytest_mqtls.runners.product.reports import reported
from pytest_mqtls.runners.product.wakes import DidNotWake, Wake, Wakes
from pytest_mqtls.trials import Plan, Trial
from pytest_mqtls.workloads.product import Product

_PROOF_WAKES = 3
_WAKE_S = 4.0  # a join and a handshake; only for estimates of the time left
_SHOWN_TOPICS = 3


class ProductRunner:
    def __init__(self, parts: Roles, build: Build) -> None:
        self._parts = parts
        self._build = build
        self._impairment = Impairment(parts)
        self._commands: dict[str, str | None] = {}
        self._made: dict[tuple[object, ...], str | MqtlsError] = {}
        self._proved: set[tuple[str, str]] = set()
        self._traced: set[Product] = set()

    def plan(self, workload: Product) -> Plan:
        self._target()
        if not self._parts.has("meter"):
            raise RigFault(
                "a Product needs a meter, to see when it sleeps: add a [meter] table to the rig file"
            )
        self._impairment.require(workload.loss)
        # Arms take turns as ABBA, so blocks of five cost a flash and a warm-up in every ten wakes. Longer
        # ones would leave a gate too few pairs to convict by the sixtieth. Where the period is waited for,
        # each block costs two more of those.
        if workload.wake == "reset":
            return Plan(block=5, look=60, looks=8, trial_s=_WAKE_S)
        return Plan(block=10, look=60, looks=8, trial_s=workload.period_s or 0.0)

    def build(self, workload: Product) -> str:
        if self._commands.setdefault(workload.key(), workload.build) != workload.build:
            raise BadInput(
                f"two products named {workload} differ only in `build`, which is never stored; "
                "give one a label"
            )
        recipe = (workload.build, workload.image, workload.elf)
        if recipe not in self._made:
            if self._build.project.is_file() and any(made[:2] != recipe[:2] for made in self._made):
                raise BadInput(
                    f"the image {self._build.project.name} cannot be the base of two different products; "
                    "compare with a git revision or a folder, or choose one product's tests with -k"
                )
            target = self._target()
            try:
                self._made[recipe] = target.make(workload, self._build)
            except (BadInput, FirmwareFailure) as error:  # later tests need not wait to learn that again
                self._made[recipe] = error
        if isinstance(made := self._made[recipe], MqtlsError):
            raise made
        return made

    def run(self, workload: Product, count: int, seed: int) -> list[Trial]:
        parts, target, image = self._parts, self._target(), self.build(workload)
        wakes = Wakes(workload, target, parts.meter(), parts.broker(), parts.site().clock)
        try:
            disturbed = target.load(image)
            if disturbed or workload.wake != "reset" or (image, workload.topic) not in self._proved:
                self._warm_up(workload, wakes)
            return self._block(workload, wakes, count)
        except NoRise as silence:
            raise RigFault(
                f"the meter sees no current after a reset, {silence.highest_w * 1e3:.3g} mW at most; check "
                "the reset line, the shunt's polarity, and that USB does not power the board around it"
            ) from None
        except DidNotWake:
            sign = "boot banner" if workload.wake == "banner" else "rise in current"
            raise NeverConnected(
                f"{self._name(workload)} never wakes by itself: no {sign} came when one was due. "
                'Correct `period_s`, wire GPIO16 to RST, or use wake="reset"'
            ) from None

    def _target(self) -> Target:
        device = self._parts.device()
        if not hasattr(device, "target"):
            raise BadInput(
                f"a Product needs a board, and the {device.identity['kind']} device runs only the bundled "
                "firmware: a result would say nothing of your code. Pass --rig a file with an esp8266 device"
            )
        return cast(Target, device.target)

    def _block(self, product: Product, wakes: Wakes, count: int) -> list[Trial]:
        outage = self._parts.broker().outage() if product.outage else nullcontext()
        try:
            with self._impairment.applied(product.loss) as counts, outage:
                found = wakes.counted(count)
        except NoFall as awake:
            self._prove(product, wakes)  # sketches also wait for ever for an access point that has gone
            raise FirmwareFailure(
                f"{self._name(product)} did not sleep within {product.timeout_s:g} s of a wake, though on a "
                f"good day it does. It drew at least {awake.lowest_w * 1e3:.3g} mW. Make it give up sooner, "
                "or raise `timeout_s`"
            ) from None
        delivered = [wake for wake in found if wake.messages]
        link = self._impairment.achieved(product.loss, counts, connected=bool(delivered))
        if not delivered:  # the conditions may explain that, but so may an access point that has gone
            self._prove(product, wakes)
        self._keep_trace(product, delivered or found)
        return [self._trial(product, wake, link, wakes.unmetered) for wake in found]

    def _warm_up(self, product: Product, wakes: Wakes) -> None:
        """The first wake after flashing calibrates the radio and finds the access point anew."""
        if (self.build(product), product.topic) in self._proved:
            with self._impairment.applied(0.0), suppress(NoFall):
                wakes.warm_up()
                return
        self._prove(product, wakes)

    def _prove(self, product: Product, wakes: Wakes) -> None:
        """A broken rig must not prove a claim: a sketch that cannot join may well be frugal."""
        broker, since_s = self._parts.broker(), self._parts.site().clock.now()
        sleepless: list[NoFall] = []
        with self._impairment.applied(0.0):
            for _ in range(_PROOF_WAKES):
                try:
                    if wakes.warm_up().messages:
                        self._proved.add((self.build(product), product.topic))
                        return
                except NoFall as awake:
                    sleepless.append(awake)
                    if len(sleepless) > 1:  # each takes the whole time-out
                        break
        name, topics = (
            self._name(product),
            list(dict.fromkeys(m.topic for m in broker.messages("#", since_s))),
        )
        complaints = "; ".join(broker.complaints())
        said = f" The broker's log says: {complaints}." if complaints else ""
        if len(sleepless) > 1:
            did = "published" if broker.messages(product.topic, since_s) else "published nothing"
            raise NeverConnected(
                f"{name} never sleeps: it {did}, and drew at least {sleepless[-1].lowest_w * 1e3:.3g} mW "
                f"for {product.timeout_s:g} s after a reset.{said} If it needs longer, raise `timeout_s`; if "
                "the board draws that much asleep, raise `asleep_mw` in the rig file's [device]"
            )
        if topics:
            raise NeverConnected(
                f"{name} published nothing that matches the topic {product.topic!r} in {_PROOF_WAKES} "
                f"loss-free wakes, while the broker did get {', '.join(map(repr, topics[:_SHOWN_TOPICS]))}."
                f"{said} Correct `topic`, or the sketch"
            )
        raise NeverConnected(
            f"{name} never publishes: the broker got no message in {_PROOF_WAKES} loss-free wakes.{said} "
            "Check the sketch's Wi-Fi network, and build it with the header from `mqtls certs --header`"
        )

    def _name(self, product: Product) -> str:
        is_base = self._build.checkout or self._build.project.is_file()
        return f"the base's {product}" if is_base else str(product)

    def _trial(self, product: Product, wake: Wake, link: dict[str, float], unmetered: int) -> Trial:
        accuracy = self._parts.meter().accuracy
        values = {
            **reported(wake.console)[0],
            **link,
            **wake.energies,
            "duration_s": wake.end_s - wake.start_s,
            "awake_s": wake.asleep_s - wake.start_s,
            "timeout_s": product.timeout_s,
            "delivered": float(bool(wake.messages)),
            "delivered_bytes": float(sum(message.payload_bytes for message in wake.messages)),
        }
        modelled = tuple(values) if self._parts.device().modelled or accuracy.modelled else ()
        notes = {"unmetered_wakes": str(unmetered)} if unmetered else {}
        values = {name: round(value, 9) for name, value in values.items()}
        return Trial(product.record(), values, self.build(product), {"device": accuracy}, modelled, notes)

    def _keep_trace(self, product: Product, wakes: Sequence[Wake]) -> None:
        product, wake = replace(product, build=None), wakes[0]
        if product in self._traced:
            return
        self._traced.add(product)
        awake_s = wake.asleep_s - wake.start_s
        own = {name: end_s for name, end_s in reported(wake.console)[1].items() if end_s < awake_s}
        phases = {**own, "the rest" if own else "awake": awake_s, "deep sleep": wake.end_s - wake.start_s}
        meter, logs = self._parts.meter(), self._parts.site().logs
        with suppress(PassingFault):  # only a picture is lost
            metering.keep_trace(meter, logs, self._name(product), wake.start_s, wake.end_s, phases)


def open_runner(parts: Roles, build: Build) -> AbstractContextManager[Runner]:
    return nullcontext(ProductRunner(parts, build))
