"""The battery life under each device workload of a run."""

from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.errors import BadInput
from pytest_mqtls.report.measured import Measured, families, measured, of_kind
from pytest_mqtls.stats import battery
from pytest_mqtls.stats.estimate import Estimate
from pytest_mqtls.store.ledger import read_run


@dataclass(frozen=True)
class Life:
    workload: Measured
    figures: dict[str, Estimate]
    """`battery_life`, `power` and, if the run holds the same workload without TLS, `tls_cost`."""


@dataclass(frozen=True)
class Lives:
    lives: list[Life]
    left_out: dict[str, str]
    """Why each of the other workloads has none."""
    warnings: tuple[str, ...]


def of_run(path: Path, use: battery.Use) -> Lives:
    run = read_run(path.parent if path.is_file() else path, may_be_empty=True)
    devices = of_kind(measured(run.trials), "scenario", "product")
    cycling = [one for one in devices if one.workload.get("pattern") != "ce"]
    if not cycling:
        raise BadInput(f"{path} holds no device that publishes in cycles; take some with `mqtls measure odp`")
    found, left_out = [], {}
    for family in families(cycling, "tls"):
        plain = None
        for one in family:
            try:
                if any("device" not in trial.meters for trial in one.trials):
                    raise BadInput("it was run with no power meter; add a [meter] to the rig file")
                figures = battery.life(one.trials, use)
            except BadInput as error:
                left_out[one.name] = str(error)
                continue
            if one.transport == "plain":
                plain = one
            elif plain:
                figures["tls_cost"] = battery.cost(plain.trials, one.trials, use)
            found.append(Life(one, figures))
    if not found:
        raise BadInput("no battery life for {}: {}".format(*next(iter(left_out.items()))))
    return Lives(found, left_out, run.warnings)
