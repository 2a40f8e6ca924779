import os
import random
import struct
import sys
from pathlib import Path

import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.system.processes import run
from pytest_mqtls.virtual.lx106.engine import Engine
from pytest_mqtls.virtual.lx106.image import LARGEST_BYTES, parse_image, read_image
from pytest_mqtls.virtual.lx106.settings import ChipSettings
from tests.support.lx106 import build

SOURCE = """
const unsigned core_version __attribute__((section(".irom"))) = 0x210897ef;
char given[100] = {1}, zeroed[2000];
void app_entry(void) {}
"""


@pytest.fixture(scope="module")
def elf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    (folder / "tiny.c").write_text(SOURCE)
    return build.guest(folder / "tiny.elf", [folder / "tiny.c"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"void setup() {}", "is not an ELF file"),
        (b"\xe9\x02\x02\x40" + bytes(100), r"flash image \(.bin\).*firmware.elf"),
        (b"\x7fELF\x01\x01", "cut short"),
        (Path(sys.executable).read_bytes(), "another chip"),
    ],
    ids=["empty", "source", "bin", "header", "host"],
)
def test_a_file_that_is_no_firmware(tmp_path, content, words):
    (tmp_path / "given").write_bytes(content)
    with pytest.raises(BadInput, match=f"given .*{words}"):
        read_image(tmp_path / "given")


def test_a_path_that_holds_no_firmware(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100 * LARGEST_BYTES)
    for name, words in {
        "none": "Build the firmware",
        ".": "not a file",
        "pipe": "not a file",
        "huge": "64 MB",
    }.items():
        with pytest.raises(BadInput, match=words):
            read_image(tmp_path / name)


@pytest.mark.heavy
def test_what_an_image_tells(elf):
    image = read_image(elf)
    assert (image.core, image.static_ram_bytes) == ("3.1.2", 2100)
    assert image.image_bytes == pytest.approx(4096 + 100, abs=40)
    assert read_image(elf) is image


@pytest.mark.heavy
def test_a_stripped_image_an_object_file_and_one_for_an_esp32(elf, tmp_path):
    assert run(["xtensa-lx106-elf-strip", elf, "-o", tmp_path / "stripped"], 60).status == 0
    build.cross_gcc("-c", elf.with_suffix(".c"), "-o", tmp_path / "object")
    content = elf.read_bytes()
    (tmp_path / "esp32").write_bytes(content[:24] + struct.pack("<I", 0x40081234) + content[28:])
    for name, words in {
        "stripped": "without `strip`",
        "object": "linked firmware",
        "esp32": "ESP32, and",
    }.items():
        with pytest.raises(BadInput, match=words):
            read_image(tmp_path / name)


@pytest.mark.heavy
def test_an_image_without_the_sdk(elf):
    with pytest.raises(BadInput, match="not built on Espressif's NONOS SDK"):
        Engine(read_image(elf), ChipSettings())


@pytest.mark.heavy
def test_an_image_that_is_cut_anywhere(elf):
    content = elf.read_bytes()
    for size in [*range(4, 60), *range(60, len(content), 97), len(content) - 1]:
        with pytest.raises(BadInput, match="cut short"):
            parse_image(content[:size], "cut.elf")


@pytest.mark.heavy
def test_a_damaged_image_is_read_or_refused(elf):
    chance, content, refused = random.Random(1), elf.read_bytes(), 0
    for _ in range(500):
        damaged = bytearray(content)
        for _ in range(3):
            damaged[chance.choice([chance.randrange(52), -chance.randrange(1, 1500)])] = chance.randrange(256)
        try:
            parse_image(bytes(damaged), "damaged.elf")
        except BadInput:
            refused += 1
    assert 50 < refused < 500
