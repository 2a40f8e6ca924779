"""A damaged ELF file is refused, or it runs. MQTLS_FUZZ_SCALE multiplies the number of files."""

import io
import os
import random
from collections import Counter

import pytest
from elftools.elf.elffile import ELFFile

from pytest_mqtls.errors import BadInput, RigFault
from pytest_mqtls.virtual.lx106 import profile
from pytest_mqtls.virtual.lx106.engine import Engine
from pytest_mqtls.virtual.lx106.image import parse_image
from pytest_mqtls.virtual.lx106.results import Crashed
from pytest_mqtls.virtual.lx106.settings import ChipSettings
from tests.support.lx106.puppet import puppet_image
from tests.support.virtual import SANITIZERS

pytestmark = pytest.mark.heavy

WORDS = [0, 1, 2**31, 2**32 - 1, 0x3FFE8000, 0x3FFFFFFF, 0x4000FFFC, 0x40100000, 0x4010FFFF, 0x402FFFFF]


def regions(content):
    """The header, the table of sections, and each section. Each is damaged as often, however small."""
    elf = ELFFile(io.BytesIO(content))
    spans = [
        (one["sh_offset"], one["sh_size"]) for one in elf.iter_sections() if one["sh_type"] != "SHT_NOBITS"
    ]
    spans += [(0, elf["e_ehsize"]), *[(elf["e_shoff"], elf["e_shnum"] * elf["e_shentsize"])] * 4]
    return [range(start, start + size) for start, size in spans if size]


def damaged(content, regions, draw):
    content, region = bytearray(content), draw.choice(regions)
    for _ in range(draw.choice([1, 3, 10, 100])):
        place = draw.choice(region)
        if draw.random() < 0.5:
            content[place] = draw.randrange(256)
        else:
            content[place & ~3 : (place & ~3) + 4] = draw.choice(WORDS).to_bytes(4, "little")
    return bytes(content)


def outcome(content):
    try:
        image = parse_image(content, "damaged.elf")
        with Engine(
            image, ChipSettings(), profile=True, compiler_flags=[*SANITIZERS, "-O0", "-g0"]
        ) as engine:
            engine.reset()
            engine.run(135_000)
            profile.resolve(image, engine.profile())
    except BadInput:
        return "refused"
    except Crashed:
        return "crashed"
    except RigFault as fault:
        if "no stand-in" in str(fault) or "Run this firmware on a real board" in str(fault):
            return "beyond the emulator"
        raise
    return "ran"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return puppet_image(tmp_path_factory.mktemp("puppet")).content


@pytest.mark.parametrize("seed", range(int(os.environ.get("MQTLS_FUZZ_SCALE", "1"))))
def test_a_damaged_image_is_refused_or_runs(sound, seed):
    draw, places = random.Random(seed), regions(sound)
    outcomes = Counter(outcome(damaged(sound, places, draw)) for _ in range(40))
    assert outcomes["refused"]
    assert outcomes["ran"]
