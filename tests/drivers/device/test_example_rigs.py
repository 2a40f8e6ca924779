from pathlib import Path

import pytest

from pytest_mqtls.errors import BadInput
from pytest_mqtls.rig import rigfile

RUNNER = Path(__file__).parents[3] / "runner"
KINDS = {
    "esp32-ppk2": ["esp32", "process", "nftables", "ppk2"],
    "wt310-netem": ["esp8266", "container", "netem", "wt310"],
    "raspberry-pi-ina219": ["esp8266", "process", "nftables", "ina219"],
}


@pytest.mark.parametrize("path", sorted(RUNNER.glob("*.toml")), ids=lambda path: path.stem)
def test_each_example_is_a_rig_file_also_with_its_optional_keys(path):
    spec = rigfile.load(path)
    assert [spec.choices[role].kind for role in ("device", "broker", "link", "meter")] == KINDS[spec.name]
    assert not spec.setting("device", "emulated")
    whole = path.read_text().replace("# mac", "mac").replace("# power_cycle", "power_cycle")
    assert rigfile.parse(whole, path).setting("device", "mac") == "5c:cf:7f:01:02:03"


def device(keys):
    return rigfile.parse(f'format = 1\n[device]\nkind = "esp8266"\n{keys}', Path("rig.toml"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "port is missing"),
        ('port = "COM3"', "/dev/ttyUSB0, or rfc2217://"),
        ('port = "socket://127.0.0.1:7"', "/dev/ttyUSB0, or rfc2217://"),
        ('port = "/dev/x"\nmac = "5c:cf:7f"', "write it as 5c:cf:7f:01:02:03"),
        ('port = "/dev/x"\nmac = "5c:cf:7f:01:02:0g"', "write it as 5c:cf:7f:01:02:03"),
        ('port = "/dev/x"\nwifi_password = "x"', "unknown key 'wifi_password'"),
    ],
)
def test_a_wrong_key_is_refused_with_the_right_form(keys, words):
    with pytest.raises(BadInput, match=words):
        device(keys)


def test_a_mac_may_be_written_as_on_a_label():
    assert (
        device('port = "/dev/x"\nmac = "5C-CF-7F-0A-0B-0C"').setting("device", "mac") == "5c:cf:7f:0a:0b:0c"
    )
