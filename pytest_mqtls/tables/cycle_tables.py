"""A user's table with a row per cycle, as trials."""

from dataclasses import dataclass

import numpy as np

from pytest_mqtls.errors import BadInput
from pytest_mqtls.tables.meter_logs import Choices, Quantities
from pytest_mqtls.tables.table import Table
from pytest_mqtls.trials import Accuracy, Trial

MAX_CYCLES = 200_000


@dataclass(frozen=True)
class Cycles:
    trials: list[Trial]
    missing: int
    """Rows left out, for want of a power or of whether the message arrived."""
    columns: dict[str, str]
    warnings: tuple[str, ...]


def read_cycles(
    table: Table, choices: Choices, payload_bytes: int, period_s: float, meter: Accuracy
) -> Cycles:
    delivered = table.flags(heading := table.find("delivered"))
    if len(delivered) > MAX_CYCLES:
        raise BadInput(f"{table.path} has over {MAX_CYCLES:,} cycles, which is the limit; split it")
    quantities = Quantities(table)
    powers_w = quantities.powers_w(choices)
    whole = ~np.isnan(delivered + powers_w)
    if not whole.any():
        raise BadInput(f"no row of {table.path} has both a power and 0 or 1 in {heading}")
    workload = {"kind": "scenario", "payload_bytes": payload_bytes, "period_s": period_s}
    meters = {"device": meter}
    trials = [
        Trial(
            workload,
            {"delivered": arrived, "energy_j": power_w * period_s, "duration_s": period_s},
            meters=meters,
            repeatable=True,  # Says that the rows are independent, and not to be read in blocks.
        )
        for arrived, power_w in zip(delivered[whole].tolist(), powers_w[whole].tolist(), strict=True)
    ]
    columns = {"delivered": str(heading), **quantities.columns}
    return Cycles(trials, len(whole) - len(trials), columns, tuple(quantities.warnings))
