"""Which project, firmware, base, rig and history a run is about."""

import shutil

import click
import pytest
from click.testing import CliRunner

from pytest_mqtls import open_rig
from pytest_mqtls.cli import main
from pytest_mqtls.errors import BadInput
from pytest_mqtls.plugin.settings import read_rigs
from pytest_mqtls.resources import bundled
from pytest_mqtls.rig import rigfile
from pytest_mqtls.rig.project import find_project, firmware_of, own_rig, project_of
from pytest_mqtls.rig.subject import Options, settle
from pytest_mqtls.store.history import write_night
from tests.support.firmware_changes import pause
from tests.support.projects import IMPORTS, Project

GATE = (
    IMPORTS
    + 'def test_gate(rig):\n    assert rig.metric("energy_per_cycle", Scenario("odp")).not_regressed()\n'
)


@pytest.fixture
def device(tmp_path):
    project = Project(tmp_path / "device").with_firmware().write("hil_tests/test_gate.py", GATE)
    project.commit()
    return project


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_from_the_folder_above_the_projects_own_firmware_is_gated(tmp_path, device, workers):
    pause(device)
    result = Project(tmp_path).pytest(
        "device/hil_tests", "--mqtls-against=HEAD", "--mqtls-trials=12", *workers
    )
    assert [verdict["outcome"] for verdict in result.summary["verdicts"]] == ["regressed"], result.output
    commit = device.git("rev-parse", "HEAD")[:12]
    for shown in (result.output, (result.folder / "report.html").read_text()):
        assert f"{device.folder}, commit {commit} with uncommitted changes" in shown
        assert str(device.folder / "firmware") in shown
        assert f"HEAD, commit {commit}" in shown
    markdown = (result.folder / "summary.md").read_text()
    assert all(f"- {what}: " in markdown for what in ("Project", "Firmware", "Rig", "Base", "History"))


def lay_out(root, paths):
    for path in paths.split():
        if path.endswith("firmware"):
            shutil.copytree(bundled("firmware"), root / path)
        else:
            (root / path).mkdir(parents=True)


@pytest.mark.parametrize(
    ("paths", "here", "tests", "project", "firmware"),
    [
        ("a/firmware a/hil_tests", ".", "a/hil_tests", "a", "a/firmware"),
        ("a/mqtls-firmware a/hil_tests", ".", "a/hil_tests", "a", "a/mqtls-firmware"),
        (".git firmware a/firmware a/hil_tests", ".", "a/hil_tests", "a", "a/firmware"),
        (".git firmware tests/hil_tests", ".", "tests/hil_tests", ".", "firmware"),
        (".git firmware tests/hil_tests", "tests", "tests/hil_tests", "tests", "firmware"),
        ("a/firmware a/hil_tests elsewhere", "elsewhere", "a/hil_tests", "a", "a/firmware"),
        ("a/firmware shared/.git shared/claims", "a", "shared/claims", "a", "a/firmware"),
        ("a/platformio.ini a/hil_tests", ".", "a/hil_tests", "a", None),
        ("a/.git a/tests", ".", "a/tests", "a", None),
        (".git firmware hil_tests/.git", ".", "hil_tests", ".", "firmware"),
        ("firmware hil_tests/rig.toml", ".", "hil_tests", ".", "firmware"),
        (".git a/platformio.ini a/test", ".", "a/test", ".", None),
    ],
)
def test_the_project_is_found_from_the_tests(tmp_path, paths, here, tests, project, firmware):
    lay_out(tmp_path, paths)
    found = project_of([tmp_path / tests / "test_it.py"], find_project(tmp_path / here), firmware_named=False)
    assert found == tmp_path / project
    assert firmware_of(found) == (firmware and tmp_path / firmware)


@pytest.mark.parametrize(("here", "tests"), [(".", ["a", "b"]), ("a", ["b"])])
def test_two_projects_are_refused(tmp_path, here, tests):
    lay_out(tmp_path, "a/firmware b/firmware")
    files = [tmp_path / name / "test_it.py" for name in tests]
    with pytest.raises(BadInput, match="project"):
        project_of(files, tmp_path / here, firmware_named=False)


def settled(project, **options):
    return settle([rigfile.load(None, project)], Options(project=project, **options))


@pytest.mark.parametrize("base", [".", "firmware", "hil_tests/../firmware/", "link"])
def test_the_candidates_own_folder_is_no_base(device, monkeypatch, base):
    monkeypatch.chdir(device.folder)
    (device.folder / "link").symlink_to("firmware")
    with pytest.raises(BadInput, match="never differs from itself"):
        settled(device.folder, against=base)


def test_identical_builds_pass_and_every_report_says_so(device):
    result = device.pytest("--mqtls-against=HEAD", "--mqtls-trials=12")
    assert result.code == 0
    for shown in (
        result.output,
        *((result.folder / name).read_text() for name in ("summary.md", "report.html")),
    ):
        assert "the two builds are identical" in shown


def test_a_night_is_not_spent_on_the_bundled_firmware_beside_a_moved_one(device):
    (device.folder / "firmware").rename(device.folder / "fw")
    assert "fw looks like the firmware" in settled(device.folder)["notices"][0]
    with pytest.raises(BadInput, match="--mqtls-firmware"):
        settled(device.folder, history=device.folder / "history")


@pytest.mark.parametrize("option", ["--rig", "--mqtls-firmware", "--mqtls-out", "--mqtls-history"])
def test_an_empty_path_is_a_usage_error(pytester, option):
    with pytest.raises(pytest.UsageError, match="the path is empty"):
        pytester.parseconfig(f"{option}=")


@pytest.mark.parametrize("argument", ["file", "firmware", "out", "history"])
def test_open_rig_refuses_an_empty_path(argument):
    with pytest.raises(BadInput, match="the path is empty"), open_rig(**{argument: ""}):
        pass


def test_every_command_refuses_an_empty_path():
    commands, paths = [main], []
    for command in commands:
        if isinstance(command, click.Group):
            commands += [command.get_command(None, name) for name in command.list_commands(None)]
        paths += [parameter for parameter in command.params if isinstance(parameter.type, click.Path)]
    assert len(paths) > 10
    for parameter in paths:
        with pytest.raises(click.BadParameter, match="the path is empty"):
            parameter.type.convert("", parameter, None)


def test_a_first_night_is_in_the_headline_with_the_other_rigs(device):
    write_night(device.folder / "history", "old name", {}, commit=None, firmware=None, acceptances=[])
    with pytest.raises(BadInput, match="only nights of 'old name'"):
        settled(device.folder, history=device.folder / "history", first_night=False)
    result = device.pytest("--mqtls-history=history", "--mqtls-trials=6")
    first_line = (result.folder / "summary.md").read_text().splitlines()[0]
    assert result.code == 0
    assert "first night" in first_line
    assert "old name" in first_line


def test_the_rig_file_that_init_writes_counts_without_being_named(tmp_path):
    assert CliRunner().invoke(main, ["init", str(tmp_path / "new")]).exit_code == 0
    with (tmp_path / "new/rig.toml").open("a") as file:
        file.write("\n[meter]\nawake_ma = 140\n")
    assert rigfile.load(None, tmp_path / "new").setting("meter", "awake_ma") == 140
    result = Project(tmp_path).pytest("new/hil_tests", "-k", "P01", "--mqtls-trials=6")
    assert "140" in result.summary["parts"]["virtual"]["meter"]["identity"]


@pytest.mark.parametrize("text", ["format = 1\n", "format = 1\n# default = true\n"])
def test_an_unused_rig_file_gets_a_notice(tmp_path, text):
    (tmp_path / "rig.toml").write_text(text)
    assert own_rig(tmp_path) is None
    assert "rig.toml is not used" in settled(tmp_path)["notices"][0]


def test_a_rig_in_an_ini_file_that_pytest_missed_is_refused(tmp_path, device):
    device.write("pytest.ini", "[pytest]\nmqtls_rig = board.toml\n")
    result = Project(tmp_path).pytest()
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert "names a rig, but pytest has not read it" in result.output


def test_an_ini_file_that_is_named_stands_in_for_the_projects_own(pytester):
    pytester.makefile(".ini", pytest="[pytest]\nmqtls_rig = board.toml", **{"ci/virtual": "[pytest]"})
    [rig] = read_rigs(pytester.parseconfig("-c", "ci/virtual.ini"), pytester.path)
    assert rig.spec.virtual


def test_open_rig_says_what_it_passes_over(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(Project(tmp_path).write("rig.toml", "format = 1").folder)
    monkeypatch.setenv("MQTLS_RIG", "board.toml")
    with open_rig():
        assert "does not use the rig that MQTLS_RIG names" in caplog.text
        assert "rig.toml is not used" in caplog.text
