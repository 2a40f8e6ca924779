import subprocess

import pytest
from click.testing import CliRunner

from pytest_mqtls.cli.certs import command
from pytest_mqtls.drivers.broker import process
from pytest_mqtls.errors import BadInput
from pytest_mqtls.rig import rigfile
from pytest_mqtls.roles import Credentials, Endpoint
from pytest_mqtls.system import certificates
from tests.drivers.broker import clients

PASSWORD = 'a"b\\n??/ ü1 */ %s'
BOARD = '[device]\nkind = "esp8266"\nport = "/dev/null"\n'
SKETCH = r"""
#include <stdio.h>
#include "broker.h"
int main(void) {
    printf("%s\n%d\n%d\n%s\n%s\n", MQTLS_ADDRESS, MQTLS_PORT, MQTLS_TLS_PORT, MQTLS_USERNAME, MQTLS_PASSWORD);
    fputs(MQTLS_CA, stdout);
}
"""


@pytest.fixture
def rig(site, monkeypatch):
    """The rig called `test` keeps its state where `site` does."""
    monkeypatch.setenv("MQTLS_HOME", str(site.base / "home"))
    monkeypatch.setenv("SENSOR_PASSWORD", PASSWORD)
    monkeypatch.chdir(site.base)
    path = site.base / "test.toml"
    path.write_text('format = 1\n[broker]\naddress = "127.0.0.1"\npassword_env = "SENSOR_PASSWORD"\n')
    state = rigfile.load(path).state
    state.parent.mkdir(parents=True)
    state.symlink_to(site.state)
    return path


def mqtls_certs(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize("own_certificate", [False, True])
def test_a_sketch_built_with_the_header_reaches_the_broker(rig, site, own_certificate):
    if own_certificate:
        theirs = certificates.chain(site.base, "p256", ["127.0.0.1"])
        with rig.open("a") as file:
            file.write(f'ca = "{theirs.ca}"\ncertificate = "{theirs.server_certificate}"\n')
            file.write(f'key = "{theirs.server_key}"\n')
    assert PASSWORD not in mqtls_certs("--rig", rig, "--header", "include/broker.h")
    (site.base / "sketch.c").write_text(SKETCH)
    subprocess.run(
        ["gcc", "-std=c99", "-Wall", "-Werror", "-Iinclude", "sketch.c", "-o", "sketch"], check=True
    )
    address, port, tls_port, *login, ca = subprocess.check_output(["./sketch"], text=True).split("\n", 5)
    assert login == ["mqtls", PASSWORD]
    assert not own_certificate or ca == theirs.ca.read_text()
    (site.base / "ca.pem").write_text(ca)
    with process.connect(rigfile.load(rig).choices["broker"].settings, site):
        assert clients.mosquitto_pub(Endpoint(address, port, None, None, *login), "t", "x")
        assert clients.mosquitto_pub(
            Endpoint(address, tls_port, None, Credentials("ca.pem", None), *login), "t", "x"
        )


def test_the_header_is_private_and_is_not_rewritten_for_nothing(rig, site, monkeypatch):
    monkeypatch.setenv("MQTLS_RIG", str(rig))
    header = site.base / "broker.h"
    mqtls_certs("--header", header)
    first = header.stat()
    mqtls_certs("--header", header)
    assert (header.stat().st_ino, first.st_mode & 0o777) == (first.st_ino, 0o600)


def test_someone_elses_file_is_kept(rig):
    before = rig.read_text()
    with pytest.raises(BadInput, match="not written by"):
        mqtls_certs("--rig", rig, "--header", rig)
    assert rig.read_text() == before


def printed(folder, macros):
    source = '#include <stdio.h>\n#include "broker.h"\nint main(void) { %s }'
    (folder / "print.c").write_text(source % "".join(f"puts({macro});" for macro in macros))
    subprocess.run(["gcc", "-std=c99", "-Wall", "-Werror", "print.c", "-o", "print"], cwd=folder, check=True)
    return subprocess.check_output([folder / "print"], text=True).splitlines()


def test_any_wifi_login_reaches_the_sketch_as_it_was_typed(rig, site, monkeypatch):
    login = {"MQTLS_WIFI_SSID": 'Zoë\'s "attic"', "MQTLS_WIFI_PASSWORD": "pa$word1 \\`??/"}
    for name, value in login.items():
        monkeypatch.setenv(name, value)
    rig.write_text(rig.read_text() + BOARD)
    assert "pa$word1" not in mqtls_certs("--rig", rig, "--header", "broker.h")
    assert printed(site.base, login) == list(login.values())


def test_the_virtual_rigs_header_needs_no_setting_and_holds_no_real_login(tmp_path, monkeypatch):
    monkeypatch.setenv("MQTLS_WIFI_PASSWORD", "the real one")
    assert "rsa2048/ca.pem" in mqtls_certs("--header", tmp_path / "broker.h")
    assert printed(tmp_path, ["MQTLS_ADDRESS", "MQTLS_WIFI_PASSWORD"]) == ["192.0.2.1", "emulated-passphrase"]


def test_a_board_needs_a_broker_with_an_address(tmp_path):
    (tmp_path / "rig.toml").write_text("format = 1\n" + BOARD)
    with pytest.raises(BadInput, match=r"broker\.address"):
        mqtls_certs("--rig", tmp_path / "rig.toml", "--header", tmp_path / "broker.h")
