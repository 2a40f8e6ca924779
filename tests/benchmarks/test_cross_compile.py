"""The core compiles for the board's processor, without a warning and without a heap."""

from pathlib import Path

import pytest

from benchmarks.lx106.build import CORE_FLAGS, run, tool
from pytest_mqtls.resources import bundled

pytestmark = pytest.mark.heavy


def test_the_core_compiles_for_the_lx106(tmp_path):
    # The host's /usr/include must stay out of reach, so only these two libraries' headers are offered.
    (tmp_path / "bearssl").symlink_to("/usr/include/bearssl")
    sources = sorted((bundled("firmware") / "core").glob("*.c"))
    headers = ["-isystem", tmp_path, "-isystem", Path("/usr/include/lwip")]
    run(tool("gcc"), *CORE_FLAGS, *headers, "-nostdlib", "-r", *sources, "-o", "core.o", cwd=tmp_path)

    defined = run(tool("nm"), "--defined-only", "--just-symbols", tmp_path / "core.o").split()
    needed = run(tool("nm"), "--undefined-only", "--just-symbols", tmp_path / "core.o").split()
    assert "mqtls_main" in defined
    assert not {"malloc", "calloc", "realloc", "free"} & set(needed)

    port = "".join(path.read_text() for path in (bundled("firmware") / "ports" / "esp8266").glob("*.cpp"))
    of_the_port = [name for name in needed if name.startswith("port_")]
    assert of_the_port
    assert [name for name in of_the_port if f"{name}(" not in port] == []
