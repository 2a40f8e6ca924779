from pathlib import Path

import pytest

from pytest_mqtls.virtual.lx106.image import read_image
from tests.support.lx106 import build


@pytest.fixture(scope="module")
def guest(request, tmp_path_factory):
    """The image of guests/NAME.c, for the tests in test_NAME.py."""
    name = request.path.stem.removeprefix("test_")
    source = Path(__file__).with_name("guests") / f"{name}.c"
    return read_image(build.sketch(tmp_path_factory.mktemp(name) / f"{name}.elf", source))
