"""A mistake is exit status 2 with its file, cause and fix, before anything is spent."""

import socket
import subprocess

import pytest

from fusion_cli.main import COMMANDS, main, parse
from support.project import FIXED, TASK, writes


@pytest.fixture
def refusal(project, switchboard):
    project.agent("good", switchboard.call("good") + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])

    def refusal(*args):
        done = project.fusion(*project.run_args(*args), status=2)
        assert (done.stdout, switchboard.calls, list(project.home.glob("runs/*"))) == ("", {}, [])
        return done.stderr

    return refusal


def says(text, *parts):
    return all(str(part) in text for part in parts)


def test_a_task_without_criteria(project, refusal):
    project.task.write_text("# Do it\n\nPlease.\n")
    assert says(refusal(), project.task, "Definition of Good")


def test_an_unknown_config_key(project, refusal):
    project.tournament(repair=2)
    assert says(refusal(), project.config_file, "repair", "repairs")


def test_an_unknown_agent(project, refusal):
    project.tournament(candidates=["god"])
    assert says(refusal(), project.config_file, "god", "good")


def test_no_candidate(project, refusal):
    project.tournament(candidates=[])
    assert says(refusal(), "no candidate", "--patch")


def test_a_folder_that_is_no_repository_or_has_no_commit(project, refusal, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    assert says(refusal("--repo", folder), folder, "git repository")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    assert says(refusal("--repo", folder), folder, "no commit")


def test_an_unreachable_server(refusal):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert says(refusal("--server", url), url, "connection refused", "fusion up")


def test_a_missing_patch_or_ref(refusal):
    assert says(refusal("--patch", "nowhere.patch"), "nowhere.patch", "No such file")
    assert says(refusal("--ref", "nowhere"), "nowhere")


def test_hidden_tests_that_agents_could_read(project, refusal):
    project.task.write_text("---\nhidden: repo/tests\n---\n" + TASK)
    assert says(refusal(), "tests", "are committed")


def test_uncommitted_changes_are_left_alone_with_a_warning(project, refusal):
    (project.repo / "calc.py").write_text("mine\n")
    before = project.git("status", "--porcelain"), project.git("for-each-ref"), project.git("count-objects")
    assert "the run starts from HEAD" in project.fusion(*project.run_args()).stderr
    assert "-    return a - b" in project.fusion("diff", "last").stdout
    assert (project.repo / "calc.py").read_text() == "mine\n"
    assert (project.git("status", "--porcelain"), project.git("for-each-ref"), project.git("count-objects")) == before


@pytest.mark.parametrize("name", ["last", "0123", "../x", ""])
def test_a_run_that_does_not_exist(project, name):
    assert says(project.fusion("show", name, status=2).stderr, "there is no run", "fusion list")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"fusion {command}" in capsys.readouterr().out.partition("example:")[2]


def test_a_word_may_follow_the_flags():
    assert parse(["revise", "last", "--from", "codex", "Be brief."]).text == "Be brief."
    assert parse(["revise", "last", "--detach", "--", "--json"]).text == "--json"
    assert parse(["revise", "--detach", "--", "last", "--json"]).text == "--json"
    assert parse(["run", "a.md", "--json", "b.md"]).more == ["b.md"]
    assert parse(["land", "a", "--to", "pr", "b"]).runs == ["a", "b"]


@pytest.mark.parametrize("command", ["list", "stats"])
def test_a_project_that_cannot_be_a_name(command, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--project", "my team"])
    assert "cannot be a name" in capsys.readouterr().err
