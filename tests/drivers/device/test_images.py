import pytest

from pytest_mqtls.drivers.device import images
from pytest_mqtls.drivers.device.images import build_image, read_image
from pytest_mqtls.errors import BadInput, FirmwareFailure, RigFault

# PlatformIO's platform is a download, so this stands in for it: it shows how the driver calls pio, no more.
PIO = """#!/bin/sh
test -f platformio.ini || exit 9
case "$* $BREAK" in
"pkg install install") echo HTTPClientError; exit 1;;
"run run") echo "main.c:1: error: no"; exit 1;;
"run "*) mkdir -p "$PLATFORMIO_BUILD_DIR/d1" .pio && cp main.c "$PLATFORMIO_BUILD_DIR/d1/firmware.bin";;
esac
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("MQTLS_HOME", str(tmp_path / "home"))
    (tmp_path / "source").mkdir()
    (tmp_path / "source/main.c").write_text("one")
    (tmp_path / "source/platformio.ini").touch()
    return tmp_path / "source"


@pytest.fixture
def pio(tmp_path, monkeypatch):
    (tmp_path / "pio").write_text(PIO)
    (tmp_path / "pio").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_each_content_is_built_once_and_out_of_the_tree(source, tmp_path):
    command = f'echo >> {tmp_path}/builds; touch main.o; cp main.c "$MQTLS_IMAGE"'
    first = build_image(source, command)
    moved = source.rename(tmp_path / "moved")
    (moved / ".hidden").touch()
    assert build_image(moved, command).hash == first.hash
    (moved / "main.c").write_text("two")
    assert build_image(moved, command).content == b"two"
    assert (tmp_path / "builds").read_text() == "\n\n"
    assert not (moved / "main.o").exists()


def test_a_build_cannot_see_the_wifi_login(source, monkeypatch):
    monkeypatch.setenv("MQTLS_WIFI_SSID", "our network")
    monkeypatch.setenv("MQTLS_WIFI_PASSWORD", "our passphrase")
    content = build_image(source, 'env > "$MQTLS_IMAGE"').content
    assert b"MQTLS_HOME" in content
    assert b"MQTLS_WIFI" not in content


@pytest.mark.parametrize(
    ("command", "error", "words"),
    [
        ("echo 'main.c:1: error'; exit 2", FirmwareFailure, "does not build:\nmain.c:1: error"),
        ("no-such-compiler", RigFault, "cannot be run: .*no-such-compiler"),
        ("true", RigFault, "must write the file"),
        ("kill -9 $$", RigFault, "killed by signal 9"),
        ("sleep 60", RigFault, "did not finish"),
    ],
)
def test_only_a_failed_compilation_is_blamed_on_the_firmware(source, monkeypatch, command, error, words):
    monkeypatch.setattr(images, "BUILD_LIMIT_S", 0.1 if "sleep" in command else 60)
    with pytest.raises(error, match=words):
        build_image(source, command)


def test_platformio_builds_by_default(source, pio, monkeypatch):
    for step, error in (("install", RigFault), ("run", FirmwareFailure)):
        monkeypatch.setenv("BREAK", step)
        with pytest.raises(error, match="HTTPClientError" if step == "install" else "error: no"):
            build_image(source, None)
    monkeypatch.delenv("BREAK")
    assert build_image(source, None).content == b"one"
    assert not (source / ".pio").exists()


def test_without_platformio_the_fault_says_how_to_get_it(source, monkeypatch):
    monkeypatch.setattr(images.shutil, "which", lambda name, path: None)
    with pytest.raises(RigFault, match="pipx install platformio"):
        build_image(source, None)


@pytest.mark.parametrize(
    ("content", "words"), [(None, "No such file"), (b"", "is no image"), (b"\x7fELF\x01", r"name the \.bin")]
)
def test_what_cannot_be_an_image_is_refused(tmp_path, content, words):
    if content is not None:
        (tmp_path / "image").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        read_image(tmp_path / "image")
