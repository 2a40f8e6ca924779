"""The plugin in projects that do not use it, and with options that are wrong."""

import pytest

from tests.support.projects import Project

FOREIGN = """
import sys
import pytest

@pytest.fixture
def loss():
    return "cross-entropy"

@pytest.fixture
def rig():
    return "oil"

def test_their_own(loss, rig):
    assert (loss, rig) == ("cross-entropy", "oil")
    assert not {"numpy", "scipy", "pydantic", "GTC", "paho"} & set(sys.modules)
"""


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_unused_it_imports_nothing_heavy_says_nothing_and_writes_nothing(tmp_path, options):
    result = Project(tmp_path).write("test_foreign.py", FOREIGN).python("-m", "pytest", "-Werror", *options)
    assert (result.code, " 1 passed " in result.output) == (0, True), result.output
    assert "mqtls:" not in result.output
    assert not (tmp_path / ".mqtls").exists()


def test_loss_is_parametrised_only_where_it_is_ours_and_free(tmp_path):
    tests = """
    def test_ours(loss): ...

    @pytest.mark.parametrize("loss", [0.3])
    def test_fixed(loss): ...

    @pytest.mark.parametrize("loss", [0.4], indirect=True)
    def test_indirect(loss): ...

    class TestWrapped:
        @pytest.fixture
        def loss(self, loss):
            return 2 * loss

        def test_it(self, loss): ...
    """
    output = Project(tmp_path, tests).pytest("--collect-only", "-q", "--loss", "5%,0.15").output
    assert [line.partition("::")[2] for line in output.splitlines() if "::" in line] == [
        "test_ours[loss=5%]",
        "test_ours[loss=15%]",
        "test_fixed[0.3]",
        "test_indirect[0.4]",
        "TestWrapped::test_it[loss=5%]",
        "TestWrapped::test_it[loss=15%]",
    ]


@pytest.mark.parametrize(
    ("options", "env", "said"),
    [
        (["--loss", "15"], {}, "write 15% as 0.15 or as 15%"),
        (["--mqtls-trials", "0"], {}, "a whole number from 1"),
        (["--rig", "nowhere.toml"], {}, "cannot read the rig file nowhere.toml"),
        ([], {"MQTLS_RIG": "bad.toml"}, "did you mean 'join_s'"),
        (["-n", "1"], {"MQTLS_RIG": "bad.toml"}, "did you mean 'join_s'"),
        (["--mqtls-firmware", "nowhere"], {}, "no firmware folder"),
        (["--mqtls-against", "nowhere"], {}, "is no folder"),
        (["--rig", "a.toml", "--rig", "b.toml"], {}, "pass -n 2"),
    ],
)
def test_a_bad_option_is_a_short_usage_error(tmp_path, options, env, said):
    project = Project(tmp_path, "def test_it(rig): ...").write("bad.toml", "format = 1\n[device]\njion_s = 1")
    result = project.write("a.toml", "format = 1").write("b.toml", "format = 1").pytest(*options, **env)
    assert (result.code, said in result.output) == (4, True), result.output
    assert "Traceback" not in result.output
    assert not result.folder.exists()
