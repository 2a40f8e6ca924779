"""A copy of a virtual rig, for a second core of the host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_mqtls.claims.ahead import SecondRig
from pytest_mqtls.rig.parts import Parts
from pytest_mqtls.rig.spec import RigSpec
from pytest_mqtls.runners.table import RUNNERS


@contextmanager
def second_rig(spec: RigSpec, logs: Path) -> Iterator[SecondRig | None]:
    """Its parts open only if it gets work.

    It runs only the host engine: a user's build command would otherwise run twice at once in one folder.
    """
    on_the_host = not spec.physical and spec.setting("device", "engine") == "host"
    shares_ports_or_files = spec.setting("broker", "address") or spec.setting("broker", "extra_lines")
    if not on_the_host or shares_ports_or_files or len(os.sched_getaffinity(0)) < 2:
        yield None
        return
    parts = Parts(spec, logs / "second-rig", lambda text: None)
    second = SecondRig(parts.runner, lambda workload: RUNNERS[workload.kind].runs_firmware)
    try:
        yield second
    finally:
        second.close(parts.close)
