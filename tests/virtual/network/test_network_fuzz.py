"""Any bytes from the device, under the sanitizers. Set MQTLS_FUZZ_SEEDS for a longer run."""

import os
from pathlib import Path

import pytest

from pytest_mqtls.system.processes import run
from pytest_mqtls.virtual import compiler
from pytest_mqtls.virtual.network.wiring import LIBRARY, wired
from pytest_mqtls.virtual.world import World
from tests.support.virtual import SANITIZERS


def fuzz(broker, seed):
    sources = compiler.sources(LIBRARY) | {"fuzz.c": Path(__file__).with_name("fuzz.c").read_bytes()}
    program = compiler.executable(sources, [*compiler.FLAGS, *SANITIZERS, "-iquote", "lib"], ["-lm"])
    world = World()
    world.loss, world.jitter_ms, world.burst_packets = 0.03, seed % 2 * 10, 1 + seed % 3
    with wired(world, broker, seed, messages=True) as settings:
        done = run([program, str(seed), "8000"], 120, environment={"network": settings})
    assert (done.status, done.errors) == (0, "")
    return done.output


@pytest.mark.parametrize("seed", range(int(os.environ.get("MQTLS_FUZZ_SEEDS", "2"))))
def test_no_packet_breaks_the_library_and_one_seed_gives_one_result(broker, seed):
    first = fuzz(broker, seed)
    connections, hang_ups, messages = map(int, first.split()[:3])
    assert min(connections, hang_ups, messages) > 10, "the device must get deep into the protocols"
    assert fuzz(broker, seed) == first
