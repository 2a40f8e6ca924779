"""What is flashed where, for the output of each tool that builds for an ESP32."""

import json
import subprocess
import sys

import pytest

from pytest_mqtls.drivers.device import esp32_images
from pytest_mqtls.drivers.device.images import read_image
from pytest_mqtls.errors import BadInput
from tests.support.bench import esp32

PROGRAM = b"program" * 1000
# As the Arduino core's own boot_app0.bin begins.
FIRST_SLOT = bytes.fromhex("01000000" + "ff" * 24 + "9a984347")
FACTORY = (("nvs", 1, 2, 0x11000, 0x6000), ("factory", 0, 0, 0x20000, 0x10000))
ESP8266_IMAGE = bytes.fromhex("e902024080f4104000f01040840d0000") + bytes(5000)


def places(path):
    return {part.address: part.content for part in esp32_images.read(path).parts}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("chip", esp32.CHIPS)
@pytest.mark.parametrize(("name", "prefix"), [("firmware", ""), ("my sensor.ino", "my sensor.ino.")])
def test_platformio_and_arduino(tmp_path, chip, name, prefix):
    application, bootloader = esp32.application(PROGRAM, chip), esp32.bootloader(chip)
    write(tmp_path, {f"{prefix}bootloader.bin": bootloader, f"{prefix}partitions.bin": esp32.table()})
    write(tmp_path, {f"{name}.bin": application, f"{name}.elf": b"\x7fELF"})
    assert places(tmp_path / f"{name}.bin") == {
        esp32.CHIPS[chip][1]: bootloader,
        0x8000: esp32.table(),
        0xE000: FIRST_SLOT.ljust(0x2000, b"\xff"),
        0x10000: application,
    }
    image = esp32_images.read(tmp_path / f"{name}.elf")
    assert (image.chip, [part.address for part in image.parts if not part.fixed]) == (chip, [0xE000])
    write(tmp_path, {f"{prefix}bootloader.bin": bootloader + bytes(4)})
    assert esp32_images.read(tmp_path / f"{name}.bin").hash != image.hash


def test_esp_idf_alone_and_under_platformio(tmp_path):
    files = {
        "0x1000": ("bootloader/bootloader.bin", esp32.bootloader()),
        "0x20000": ("sensor.bin", esp32.application(PROGRAM)),
        "0x10000": ("partition_table/partition-table.bin", esp32.table(FACTORY)),
    }
    arguments = {"flash_files": {at: name for at, (name, _) in files.items()}}
    arguments["partition-table"] = {"offset": "0x10000"}
    write(tmp_path, dict(files.values()) | {"flasher_args.json": json.dumps(arguments).encode()})
    expected = {int(at, 16): content for at, (_, content) in files.items()}
    assert places(tmp_path / "sensor.bin") == places(tmp_path / "flasher_args.json") == expected
    for name, (old, _) in zip(("bootloader", "firmware", "partitions"), files.values(), strict=True):
        (tmp_path / old).rename(tmp_path / f"{name}.bin")
    assert places(tmp_path / "firmware.bin") == expected


@pytest.mark.parametrize(
    ("chip", "options"),
    [("esp32", ["--pad-to-size=1MB"]), ("esp32", ["--target-offset=0x1000"]), ("esp32c3", [])],
)
def test_a_merged_image_is_written_without_its_blank_partitions(tmp_path, chip, options):
    application = esp32.write_build(tmp_path / "app.bin", PROGRAM, chip).read_bytes()
    write(tmp_path, {"files.bin": b"settings"})
    start = esp32.CHIPS[chip][1]
    files = [
        str(start),
        "bootloader.bin",
        "0x8000",
        "partitions.bin",
        "0x10000",
        "app.bin",
        "0xd0000",
        "files.bin",
    ]
    argv = [sys.executable, "-m", "esptool", f"--chip={chip}", "merge-bin", "-o", "all.bin", *options, *files]
    subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    parts = esp32_images.read(tmp_path / "all.bin").parts
    assert [(part.address, part.fixed) for part in parts] == [
        *((start, True), (0x8000, True), (0xE000, False), (0x10000, True), (0xD0000, False))
    ]
    assert parts[3].content.rstrip(b"\xff") == application.rstrip(b"\xff")
    with pytest.raises(BadInput, match="an image for an ESP32, but the rig's board is an ESP8266"):
        read_image(tmp_path / "all.bin")


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"app.bin": ESP8266_IMAGE}, "is an image for the ESP8266, but the rig's board is an ESP32"),
        ({"app.bin": b":020000040000FA\n"}, "is no ESP32 image"),
        ({"app.bin": b""}, "is no image"),
        ({"app.bin": esp32.bootloader()}, "a bootloader with no partition table"),
        ({"app.bin": esp32.application(bytes(0x60000))}, "its partition has only 393,216"),
        ({"app.bin": esp32.application(PROGRAM, "esp32s3")}, "different chips, esp32 and esp32s3"),
        ({"app.bin": b"\xe9" + bytes(11) + b"\xee\x03"}, "number 1006, which esptool does not know"),
        ({"partitions.bin": b"nvs, data, nvs, 0x9000"}, "is no partition table"),
        ({"bootloader.bin": esp32.bootloader() * 5}, "overlap at 0x8000"),
        ({"flasher_args.json": b'{"flash_files": ['}, "is not a flasher_args.json"),
        ({"flasher_args.json": b'{"flash_files": {"0": "app.bin", "1": "gone.bin"}}'}, "cannot read .*gone"),
    ],
)
def test_a_wrong_build_is_refused(tmp_path, changed, words):
    path = esp32.write_build(tmp_path / "app.bin", PROGRAM)
    write(tmp_path, changed)
    with pytest.raises(BadInput, match=words):
        esp32_images.read(path)


def test_an_application_alone_is_refused_and_an_esp8266_image_is_still_taken(tmp_path):
    write(tmp_path, {"app.bin": esp32.application(PROGRAM), "old.bin": ESP8266_IMAGE})
    with pytest.raises(BadInput, match=r"only the application.*merge-bin"):
        esp32_images.read(tmp_path / "app.bin")
    assert read_image(tmp_path / "old.bin").content == ESP8266_IMAGE
