from click.testing import CliRunner

from pytest_mqtls.cli import main

RIG = """\
format = 1
name = "hunter1"
[device]
kind = "command"
flash = 'true --password hunter2 "$MQTLS_IMAGE"'
reset = "echo hunter3 is wrong; exit 9"
reset_limit_s = 12
"""


def test_it_ends_with_a_block_for_a_bug_report_that_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rig.toml").write_text(RIG)
    result = CliRunner().invoke(main, ["doctor", "--rig=rig.toml"])
    before, block, after = result.output.split("```\n")
    assert (result.exit_code, after) == (3, "")
    assert "reset command ended with status 9: hunter3 is wrong" in before
    assert "hunter" not in block
    assert str(tmp_path) not in block
    for fact in (
        "esptool 5.",
        "Python 3.",
        "command, flash set, reset set, reset_limit_s 12",
        "device (RigFault)",
    ):
        assert fact in block
    assert len(block.splitlines()) <= 12
