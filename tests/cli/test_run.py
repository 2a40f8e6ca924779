"""`mqtls run`, on the sensor of our own."""

import json

import pytest
from click.testing import CliRunner

from pytest_mqtls.cli import main
from tests.support.sensor import SensorProject

VARIANTS = {
    "plain": {},
    "connected": {"REST": "STAY_CONNECTED", "PERIOD_S": 10, "TOPIC": '"home/tank-keeper/state"', "QOS": 1},
    "crashing": {"SAMPLES": 0},
    "chatty": {"LOG_LINES": 300},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = SensorProject(tmp_path_factory.mktemp("sensor"))
    return {name: project.build(f"{name}.elf", **settings) for name, settings in VARIANTS.items()}


def run(*arguments):
    return CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.heavy
def test_it_shows_console_timeline_messages_and_figures_without_the_login(built):
    result = run(built["plain"])
    assert result.exit_code == 0, result.output
    steps = [f"* {step} * s*" for step in ("boot", "scan", "DHCP", "TCP", "MQTT", "publish", "sleep")]
    wanted = ["Console", "*logging in as [[]secret] with [[]secret]", "Timeline*", *steps]
    wanted += ["*home/tank/state  QoS 0  13 B", "*energy_per_wake * J[*]", "*modelled, not measured"]
    pytest.LineMatcher(result.output.splitlines()).fnmatch_lines(wanted)


@pytest.mark.heavy
def test_json_has_each_wakes_message_and_the_capture_has_its_packets(built, tmp_path):
    (tmp_path / "packets.pcap").write_text("from an earlier run")
    result = run(built["plain"], "--wakes=3", "--json", f"--pcap={tmp_path}/packets.pcap")
    found = json.loads(result.stdout)
    first, second, _ = found["messages"]
    assert first == {"time_s": first["time_s"], "topic": "home/tank/state", "qos": 0, "payload_bytes": 13}
    assert second["time_s"] - first["time_s"] == pytest.approx(300, abs=2)
    assert (found["metrics"]["delivered"]["value"], found["metrics"]["awake_time"]["trials"]) == (1, 3)
    capture = (tmp_path / "packets.pcap").read_bytes()
    assert (capture[:4], capture.count(b"home/tank/state")) == (bytes.fromhex("d4c3b2a1"), 3)


@pytest.mark.heavy
def test_the_profile_names_the_sketchs_functions(built, tmp_path):
    assert run(built["plain"], f"--profile={tmp_path}/profile.json").exit_code == 0
    frames = json.loads((tmp_path / "profile.json").read_text())["shared"]["frames"]
    assert "read_level" in {frame["name"] for frame in frames}
    for output in (built["plain"], tmp_path / "absent/profile.json"):
        assert run(built["plain"], f"--profile={output}").exit_code == 2


@pytest.mark.heavy
def test_firmware_that_stays_connected_runs_for_the_time_asked(built):
    found = json.loads(run(built["connected"], "--for=1m", "--json").stdout)
    assert (found["duration_s"], found["wakes"], found["failure"]) == (60, 0, None)
    assert [(one["topic"], one["qos"]) for one in found["messages"]] == [("home/[secret]/state", 1)] * 6
    assert "awake_time" not in found["metrics"]
    assert 15 < json.loads(run(built["connected"], "--json").stdout)["duration_s"] < 25


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("image", "option", "words"),
    [
        ("crashing", "--seed=0", "read_level"),
        ("plain", "--topic=garden/#", "the broker got 'home/tank/state'"),
        ("plain", "--outage", "published nothing in 3 wakes"),
        ("plain", "--loss=100%", "may be due to --loss"),
    ],
)
def test_a_failure_is_exit_1_with_the_reason_and_all_that_led_to_it(built, image, option, words):
    result = run(built[image], option, "--json")
    assert result.exit_code == 1
    assert words in result.stderr
    found = json.loads(result.stdout)
    assert words in found["failure"]
    assert found["console"][0]["text"] == "wake 1"


@pytest.mark.heavy
def test_a_long_console_is_shortened_on_the_terminal(built):
    output = run(built["chatty"]).output
    assert "more, which --json has" in output
    assert output.count("debug:") < 120


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.elf"], "Build the firmware first"),
        (["."], "is not a file"),
        (["firmware.bin"], "needs the ELF file"),
        (["firmware.bin", "--wakes=2", "--for=1m"], "not both"),
        (["firmware.bin", "--wakes=0"], "from 1 to"),
        (["firmware.bin", "--topic=a/#/b"], "MQTT filter"),
        (["firmware.bin", "--rig=board.toml"], "mqtls doctor --image"),
    ],
)
def test_bad_input_is_exit_2_with_the_fix(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "firmware.bin").write_bytes(b"\xe9" + bytes(100))
    (tmp_path / "board.toml").write_text('format = 1\n[device]\nkind = "esp8266"\nport = "/dev/null"\n')
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
