import pytest
from click.testing import CliRunner

from pytest_mqtls.cli import main
from pytest_mqtls.report import markdown, pull_request
from tests.workflows.github import BOT, NAME, token

COMMIT, OTHER = "a" * 40, "b" * 40
WRITER = token({"pull-requests": "write", "statuses": "write"})


def ci(*arguments, login=WRITER):
    return CliRunner().invoke(main, ["ci", *map(str, arguments)], env={"GITHUB_TOKEN": login})


@pytest.fixture
def post(tmp_path, github):
    def post(summary, *more, login=WRITER):
        (tmp_path / "summary.md").write_text(summary)
        usual = ["--gate", "virtual", "--commit", COMMIT, "--result", "failure", "--run-id", 7]
        return ci("comment", tmp_path, *usual, *more, login=login)

    return post


def test_each_gate_has_one_comment_even_on_a_later_page(github, post):
    for _ in range(120):
        github.open_pull(OTHER)
    number = github.open_pull(COMMIT)["number"]
    copied = pull_request.marker("virtual") + "not ours"
    for login in ["visitor", None] * 100:
        github.add_comment(number, login, copied)
    github.add_comment(number, BOT, "another workflow quotes " + copied)
    for summary, gate in [("first", "virtual"), ("board", "rig"), ("second", "virtual")]:
        assert post(summary, "--gate", gate).exit_code == 0
    assert all(comment["body"].endswith(copied) for comment in github.comments[:201])
    assert [comment["body"].split()[-1] for comment in github.comments[201:]] == ["second", "board"]
    assert f"{github.url}/{NAME}/actions/runs/7" in github.comments[-1]["body"]


def test_a_result_goes_only_to_the_pull_request_that_it_is_about(github, post):
    github.open_pull(OTHER, "fork/project")
    github.open_pull(COMMIT, "another/project")
    github.open_pull(COMMIT, None)  # its fork was deleted
    result = post("late", "--head-repository", "fork/project")
    assert (result.exit_code, github.comments) == (0, [])
    assert "no comment" in result.output


@pytest.mark.parametrize(("result", "state"), [("success", "success"), ("cancelled", "error")])
def test_the_status_comes_from_the_job_and_not_from_the_artifact(github, post, result, state):
    post("passed", "--gate", "rig", "--result", result, "--status")
    assert github.statuses == [(COMMIT, "mqtls/rig", state)]


@pytest.mark.parametrize("line", ["| µ | row |\n", "<<<@\n", "é"])
def test_a_long_summary_is_cut_at_a_line(github, post, line):
    github.open_pull(COMMIT)
    assert post("worst\n" + line * 100_000).exit_code == 0
    [comment] = github.comments
    assert len(comment["body"].encode()) <= 65_536
    assert "\nworst\n" in comment["body"]
    assert "\n\nThe rest does not fit" in comment["body"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<img src=x> <!--", "&lt;img src=x> &lt;!--"),
        ("![a](//b)", r"!\[a](//b)"),
        (r"\\[a](b)", r"\\\[a](b)"),
        (r"@a \@b &#64;c", r"@&#8203;a \\@&#8203;b &amp;#64;c"),
        ("https://a www.b", "https:&#8203;//a www&#8203;.b"),
    ],
)
def test_a_forks_summary_stays_text(tmp_path, written, shown):
    (tmp_path / "summary.md").write_text(written)
    assert ci("summary", tmp_path).output == shown


def test_our_own_summary_is_left_as_it_is(tmp_path):
    ours = "## title\n| " + markdown.text(r"<script> a|b @me [x](http://y) `z` \ _u_ #1 $ ~ & *") + "<br> |\n"
    (tmp_path / "summary.md").write_text(ours)
    assert pull_request.summary(tmp_path) == ours


def test_a_summary_that_is_a_link_or_not_text(tmp_path):
    (tmp_path / "private").write_text("private")
    (tmp_path / "summary.md").symlink_to("private")
    assert "left no summary" in pull_request.summary(tmp_path)
    (tmp_path / "summary.md").unlink()
    (tmp_path / "summary.md").write_bytes(b"a\xff")
    assert pull_request.summary(tmp_path) == "a\ufffd"


@pytest.mark.parametrize(
    ("login", "named"), [(token({"pull-requests": "read"}), "`permissions`"), ("", "needs GITHUB_TOKEN")]
)
def test_a_token_that_cannot_write_is_named(github, post, login, named):
    github.open_pull(COMMIT)
    result = post("text", login=login)
    assert result.exit_code == 2
    assert named in result.output


def test_the_base_is_that_of_the_pull_request(github):
    github.open_pull(OTHER)
    github.open_pull(COMMIT, base="release/2")
    assert ci("base", "--commit", COMMIT.upper()).stdout == "base=release/2\n"


@pytest.mark.parametrize(
    ("commit", "named"),
    [("main", "full hash"), (COMMIT[:7], "full hash"), (OTHER, "no open pull"), (COMMIT, "main and next")],
)
def test_a_commit_that_cannot_be_gated(github, commit, named):
    github.open_pull(COMMIT)
    github.open_pull(COMMIT, base="next")
    result = ci("base", "--commit", commit)
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr
