"""Nothing changes without approval of the exact commit, and nothing is done twice."""

import subprocess

import msgspec
import pytest
from markdown_it import MarkdownIt

from fusion_cli.shipping.summary import explanation
from fusion_contracts.api.views import RunView
from fusion_runtime.system.locks import locked
from support import scenes
from support.project import until
from support.terminal import on_a_terminal

PLACES = ["branch", "merge", "push", "pr"]


def ship(project, *args, status=0):
    return project.fusion("ship", "last", "--approve", project.commit_id, *args, status=status)


def everything(project):
    """Each file of the repository and of its remote."""
    files = [*project.repo.rglob("*"), *(project.folder / "team").rglob("*")]
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.mark.parametrize("to", PLACES)
def test_without_approval_of_that_commit_nothing_changes(project, github, to):
    server, command = github(project), ("ship", "last", "--to", to)
    before = everything(project)
    assert f"--approve {project.commit_id}" in project.fusion(*command, status=2).stderr
    for wrong in (project.git("rev-parse", "HEAD"), project.commit_id[:3], ""):
        project.fusion(*command, "--approve", wrong, status=2)
    assert on_a_terminal(project, *command, typed=b"n\n")[0] == 3
    view = project.show()
    assert (everything(project), server.pulls, view["state"], view["approvals"]) == (before, [], "ready", [])


def test_a_person_sees_the_evidence_and_says_yes(project):
    status, screen = on_a_terminal(project, "ship", "last", typed=b"y\n")
    assert status == 0
    assert screen.index("new.txt") < screen.index(f"Approve {project.commit_id[:12]} and create the branch")
    view = project.show()
    assert (view["state"], project.git("rev-parse", project.branch)) == ("shipped", project.commit_id)
    assert [(each["commit"], bool(each["by"])) for each in view["approvals"]] == [(project.commit_id, True)]


@pytest.mark.parametrize("to", PLACES)
def test_two_ships_at_once_and_a_third_do_it_once(project, github, to):
    server = github(project)
    both = [project.start("ship", "last", "--approve", project.commit_id, "--to", to) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in both] == [("", 0)] * 2
    before = everything(project)
    assert ship(project, "--to", to).stdout.startswith("Shipped already")
    assert everything(project) == before

    target = "main" if to == "merge" else project.branch
    assert project.git("rev-parse", target) == project.commit_id
    assert (project.git("status", "--porcelain"), project.git("fsck", "--strict")) == ("", "")
    assert (project.repo / "new.txt").exists() == (to == "merge")
    assert (project.commit_id in project.git("ls-remote", "origin", project.branch)) == (to in ("push", "pr"))
    assert (len(server.pulls), len(project.show()["shipments"])) == (to == "pr", 1)


def test_merge_refuses_a_target_that_has_moved_and_its_advice_works(project):
    project.commit({"other.txt": "meanwhile\n"})
    before = everything(project)
    said = ship(project, "--to", "merge", status=2).stderr
    assert everything(project) == before
    assert "main has moved" in said
    assert f"`fusion rebase {project.show()['run']}`" in said

    project.fusion("rebase", "last", "--repo", project.repo)
    again = project.show()
    project.fusion("ship", "last", "--approve", again["selected"]["commit"], "--to", "merge")
    assert [(project.repo / name).exists() for name in ("other.txt", "new.txt")] == [True, True]


@pytest.mark.parametrize("name", ["calc.py", "new.txt"])
def test_merge_refuses_local_changes_that_are_in_the_way_and_keeps_them(project, name):
    (project.repo / name).write_text("mine\n")
    assert name in ship(project, "--to", "merge", status=2).stderr
    assert (project.repo / name).read_text() == "mine\n"
    assert (project.git("rev-parse", "main"), project.show()["state"]) == (project.show()["base"], "ready")


def test_no_branch_is_overwritten_here_or_on_the_remote(project, remote):
    remote(project)
    project.git("switch", "-qc", project.branch)
    project.commit({"theirs.txt": ""})
    project.git("push", "-q", "origin", project.branch)
    project.git("switch", "-q", "main")
    theirs = project.git("ls-remote", "origin")
    assert "never overwrites" in ship(project, status=2).stderr
    project.git("branch", "-qD", project.branch)
    assert "never forces a push" in ship(project, "--to", "push", status=2).stderr
    assert project.git("ls-remote", "origin") == theirs


def test_the_same_tree_ships_under_the_persons_name_message_and_signature(project):
    key = project.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (project.folder / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": project.folder / "signers"}
    for name, value in settings.items():
        project.git("config", name, str(value))
    ship(project, "--message", "Mend `add` $(now)", "--signoff", "--sign")

    def facts(commit, form):
        return project.git("log", "-1", f"--format={form}", commit)

    assert facts(project.branch, "%T %P") == facts(project.commit_id, "%T %P")
    trailers = f"Fusion-Run: {project.show()['run']}\nSigned-off-by: Test <test@example.invalid>"
    assert facts(project.branch, "%an %G? %B") == f"Test G Mend `add` $(now)\n\n{trailers}"
    assert project.show()["shipments"][0]["commit"] == facts(project.branch, "%H")


TRAILER = "Fusion-Run: {run}"
BODY = """\
Changes calc.py, new.txt, to meet:
- `add` returns the sum.
- Nothing else changes.

Fusion run {run} selected it. It was the only entry before the
jury, which found that it meets the contract. It passed the gate and QA."""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--explain"], f"Adding works\n\n{BODY}\n\n{TRAILER}"),
        (["--signoff"], f"Adding works\n\n{BODY}\n\n{TRAILER}\nSigned-off-by: Test <test@example.invalid>"),
        (["--explain", "-m", "Mend it\n\nRefs: PAY-3"], f"Mend it\n\n{BODY}\n\nRefs: PAY-3\n{TRAILER}"),
    ],
)
def test_a_commit_under_the_persons_name_says_what_changed_and_why_it_won(project, options, message):
    ship(project, *options)
    assert project.git("log", "-1", "--format=%B", project.branch) == message.format(run=project.show()["run"])
    assert ship(project, *options).stdout.startswith("Shipped already")


def test_a_rejected_run_keeps_its_reason_and_cannot_ship(project):
    project.fusion("reject", "last", "--reason", "too clever")
    assert "too clever" in ship(project, status=1).stderr
    assert project.git("branch", "--list", "fusion/*") == ""


def test_a_rejection_that_lands_while_ship_waits_for_its_lock_leaves_main_alone(project):
    before = project.git("rev-parse", "main")
    with locked(project.repo / ".git" / "fusion-ship.lock"):
        shipping = project.start("ship", "last", "--approve", project.commit_id, "--to", "merge")
        until(lambda: project.show()["approvals"])
        project.fusion("reject", "last", "--reason", "second thoughts")
    assert "rejected" in shipping.communicate()[1]
    assert (project.git("rev-parse", "main"), project.show()["state"]) == (before, "rejected")


def test_a_refused_token_pushes_nothing(project, github):
    server = github(project)
    project.env["GITHUB_TOKEN"] = "expired"
    assert "401 for team/calc: Bad credentials. Check GITHUB_TOKEN" in ship(project, "--to", "pr", status=2).stderr
    assert (project.git("ls-remote", "origin", project.branch), server.pulls) == ("", [])


def test_a_pull_request_sums_up_the_receipt_and_markup_stays_text(tmp_path, github):
    project = scenes.hostile(tmp_path)
    project.task.write_text(project.task.read_text() + "- Tell @everyone, `fixes #1`, [here](https://example.com)\n")
    view, server = project.run(), github(project)
    project.commit_id = view["selected"]["commit"]
    ship(project, "--to", "pr")
    [pull] = server.pulls
    assert (pull["head"], pull["base"]) == (f"fusion/{view['run']}", "main")
    assert all(part in pull["body"] for part in (view["contract"], project.commit_id, "G1", "dissent", "<script>"))
    assert not any(part in pull["title"] + pull["body"] for part in ("\x1b", "@everyone", "#1"))
    blocks = MarkdownIt().parse(pull["body"])
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    assert not kinds & {"html_inline", "html_block", "image", "link_open"}


def test_a_path_in_a_commits_body_skips_no_ci(finished):
    paths = ["[skip ci]", "[CI SKIP].py", "[no ci]", "[skip actions]", "pages/[id].js"]
    said = " ".join(explanation(msgspec.convert(finished.show(), RunView), paths).split())
    assert [path for path in paths if path in said] == ["pages/[id].js"]
