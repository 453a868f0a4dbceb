"""`land` takes runs in order, carries an approval only to the same change, and is safe to kill."""

import copy
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
from msgspec import structs

from fusion_lead.receipt.lineage import check_carried
from fusion_lead.receipt.recount import Unproven
from fusion_lead.receipt.verify import verify
from fusion_workspace import diffs
from support.family import child, exported
from support.project import FILES, FIXED, Project, writes
from support.terminal import on_a_terminal

LOG = "# Changes\n\n{}- First release.\n"
CHANGES = [
    {"CHANGES.md": LOG.format("- One.\n")},
    {"CHANGES.md": LOG.format("- Two.\n")},
    {"calc.py": FIXED + "THREE = 3\n"},
    {"logo.bin": b"\0four"},
    {"docs/f\u00efve.txt": "five"},
]
# The command, killed as soon as a step with the named event is in a log.
DYING = """
import os, sys
from fusion_cli.main import main
from fusion_lead.storage.journal import Journal

async def append(self, run, step, real=Journal._append):
    appended = await real(self, run, step)
    if sys.argv[1] in [type(event).__name__ for event in step.events]:
        os.kill(os.getpid(), 9)
    return appended

Journal._append = append
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(scope="module")
def days_work(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("day"), FILES | {"calc.py": FIXED, "CHANGES.md": LOG.format("")})
    project.env = {name: value for name, value in project.env.items() if not name.startswith(("GITHUB_", "GH_"))}
    project.judge("fair")
    project.agent("mender", writes({"calc.py": FIXED + "OTHER = 0\nTHREE = 3.0\n"}))
    project.tournament(candidates=["good"], jury=["fair"], integrators=["mender"])
    project.runs = []
    for change in CHANGES:
        project.agent("good", writes(change))
        project.runs.append(project.run())
    return project


@pytest.fixture
def day(days_work, tmp_path):
    """A copy of a project with five ready runs, whose main has moved since."""
    project = copy.copy(days_work)
    project.folder = shutil.copytree(days_work.folder, tmp_path / "copy")
    project.repo, project.home = project.folder / "repo", project.folder / "fusion-home"
    project.env = days_work.env | {"FUSION_HOME": str(project.home)}
    project.commit({"README": "Main has moved.\n"})
    return project


def command(*runs):
    approvals = [word for run in runs for word in ("--approve", run["selected"]["commit"][:9])]
    return ["land", *(run["run"] for run in runs), *approvals]


def killed(project, event, *words):
    argv = [sys.executable, "-P", "-c", DYING, event, *words]
    done = subprocess.run(argv, cwd=project.repo, env=project.env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == -signal.SIGKILL, (event, done.stdout, done.stderr)


def listed(project):
    return json.loads(project.fusion("list", "--json").stdout)


def test_five_changes_land_once_each_however_often_the_command_is_killed(day):
    (day.repo / ".git/info/attributes").write_text("CHANGES.md merge=union\n")
    start, land = day.git("rev-parse", "main"), command(*day.runs)
    assert day.fusion("list").stdout.count("ready, main moved") == 5
    assert "main has moved" in day.fusion("show", "last").stdout

    for event in ("Approved", "RunOpened", "EntryGated", "BallotCast", "Approved", "ShipAttempted", "Shipped"):
        killed(day, event, *land)
    hook = day.repo / ".git/hooks/post-merge"  # the branch has moved, and the lead has not been told
    hook.write_text(
        '#!/bin/sh\nrm "$0"; kill -9 $(cut -d " " -f 4 /proc/$PPID/stat 2>/dev/null || ps -o ppid= $PPID)\n'
    )
    hook.chmod(0o755)
    killed(day, "nothing", *land)
    killed(day, "BallotCast", *land)
    assert "5 of 5 runs landed" in day.fusion(*land).stdout
    tip = day.git("rev-parse", "main")
    assert day.fusion(*land).stdout.count("already in main") == 5

    commits = day.git("rev-list", "--reverse", f"{start}..main").split()
    landed = [day.show(commit) for commit in commits]
    assert [view["parent"] for view in landed] == [run["run"] for run in day.runs]
    for view in landed:
        assert [each["carried_from"] for each in view["approvals"]] == [view["parent"]]
        assert (len(view["shipments"]), view["cost"]["integrators"], view["cost"]["candidates"]) == (1, 0, 0)
        assert view["cost"]["qa"] == day.runs[0]["cost"]["qa"]
    assert sorted((run["state"], bool(run["replaced_by"])) for run in listed(day)) == [
        *[("ready", True)] * 5,
        *[("shipped", False)] * 5,
    ]
    assert (commits[-1], day.git("status", "--porcelain")) == (tip, "")
    assert (day.repo / "CHANGES.md").read_text() == LOG.format("- One.\n- Two.\n")
    assert day.git("diff", "--name-only", start, "main").count("\n") == 3

    folder = exported(day, landed[1]["run"])
    assert f"from run {landed[1]['parent']}" in day.fusion("verify", folder).stdout
    verified, diff = verify(folder), (folder / "selected.diff").read_bytes()
    with pytest.raises(Unproven, match="another change"):
        check_carried(verified.run, diff, verified.parent.run, diff.replace(b"+- Two", b"+- Too"))
    verified.parent.run.approvals = [structs.replace(each, landing=False) for each in verified.parent.run.approvals]
    with pytest.raises(Unproven, match="did not give for landing"):
        check_carried(verified.run, diff, verified.parent.run, diff)


def test_a_change_that_differs_is_set_aside_until_a_person_approves_that(day):
    day.commit({"calc.py": FIXED + "OTHER = 0\n"})
    mended, plain = day.runs[2:4]
    said = day.fusion(*command(mended, plain), status=1).stdout
    assert "differs in calc.py" in said and "1 of 2 runs landed" in said
    day.fusion(*command(mended, plain), status=1)
    assert (len(listed(day)), "THREE" in (day.repo / "calc.py").read_text()) == (7, False)

    status, screen = on_a_terminal(day, *command(mended), typed=b"y\n")
    assert (status, "differs in calc.py" in screen, "[y/N]" in screen) == (0, True, True)
    assert ("THREE = 3.0" in (day.repo / "calc.py").read_text(), day.show("main")["cost"]["integrators"]) == (True, 0)


def test_a_rebase_that_fails_the_gate_is_set_aside_with_its_way_on_and_not_paid_for_again(day):
    day.commit({"tests/check.py": "import os\nassert not os.path.exists('logo.bin')\n"})
    for _ in range(2):
        said = day.fusion(*command(*day.runs[3:]), status=1).stdout
        assert " is rejected: " in said and "To " in said and "1 of 2 runs landed" in said
    assert (len(listed(day)), (day.repo / "logo.bin").exists()) == (7, False)

    day.commit({"tests/check.py": ""})
    day.fusion("reject", re.search(r"`fusion reject (\w+)` and repeat", said)[1])
    day.fusion("land", day.runs[3]["run"])
    assert (day.repo / "logo.bin").exists()


@pytest.mark.parametrize(
    ("merged", "status"),
    [(LOG.format("- Zero.\n- One.\n"), 0), ("- One.\n" + LOG.format("- Zero.\n"), 1)],
    ids=["in place", "moved"],
)
def test_an_approval_does_not_follow_its_lines_to_where_an_integrator_moves_them(day, merged, status):
    day.commit({"CHANGES.md": LOG.format("- Zero.\n")})
    day.config = copy.deepcopy(day.config)
    day.config_file = day.folder / "fusion.toml"
    day.agent("mender", writes({"CHANGES.md": merged}))
    said = day.fusion(*command(day.runs[0]), "--config", day.write_config(), status=status).stdout
    assert ("an agent chose where" in said, (day.repo / "CHANGES.md").read_text() == merged) == (status, not status)


def test_no_rebase_is_paid_for_onto_a_target_that_is_behind_lacks_the_folder_or_has_edits_in_the_way(project):
    run = project.show()
    project.commit({"README": "Main has moved.\n"})
    (project.repo / "new.txt").write_text("Mine.\n")
    assert "uncommitted changes to new.txt" in project.fusion(*command(run), status=1).stdout
    assert len(listed(project)) == 1

    (project.repo / "new.txt").unlink()
    (moved := project.folder / "moved.toml").write_text(
        project.config_file.read_text().replace("gate = {", 'gate = {dir = "app", ')
    )
    assert "has no such folder" in project.fusion(*command(run), "--config", moved, status=1).stdout
    assert len(listed(project)) == 1

    rebased = child(project, "rebase")
    project.git("reset", "-q", "--hard", "HEAD^")
    assert "main is behind the run's base" in project.fusion(*command(rebased), status=1).stdout
    assert len(listed(project)) == 2


def test_a_rebase_keeps_its_history_once_the_config_file_is_gone(tmp_path):
    project = Project(tmp_path)
    project.commit({"README": ""})
    project.config["gate"]["history"] = 2
    project.config["gate"]["checks"]["log"] = "git rev-parse main~1"
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    run = project.run()
    project.config_file.unlink()  # as with the worktree that it started in
    project.commit({"README": "Main has moved.\n"})
    assert "1 of 1 run landed" in project.fusion(*command(run)).stdout


def test_a_carried_approval_falls_with_its_source_and_no_merge_driver_runs(day):
    driven = day.folder / "driven"
    day.git("config", "merge.own.driver", f"touch {driven}")
    day.commit({".gitattributes": "CHANGES.md merge=union\ncalc.py merge=own\n", "CHANGES.md": LOG.format("- Zero.\n")})
    day.commit({"calc.py": "# Sums.\n" + FIXED})
    tip = day.git("rev-parse", "main")
    assert child(day, "rebase", of=day.runs[2]["run"])["follow_up"]["conflicts"] == []
    killed(day, "ShipAttempted", *command(day.runs[0]))
    day.fusion("reject", day.runs[0]["run"], "--reason", "Not yet.")
    waiting = json.loads(day.fusion("list", "--waiting", "--json").stdout)
    assert day.show()["approvals"] == listed(day)[0]["approvals"] == waiting[0]["approvals"] == []
    assert "no longer stands" in day.fusion("land", "last", status=1).stdout
    assert "nobody has approved" in day.fusion("ship", "last", "--to", "merge", status=2).stderr
    assert (day.git("rev-parse", "main"), driven.exists()) == (tip, False)


def test_a_request_is_opened_with_no_rebase_and_updated_once_the_target_has_moved(project, github):
    server, run = github(project), project.show()
    project.fusion("land", "last", "--approve", "0123456", status=2)
    project.fusion(*command(run), "--to", "pr")
    assert (len(listed(project)), len(server.pulls)) == (1, 1)
    project.commit({"README": "Main has moved.\n"})
    project.git("push", "-q", "origin", "main")
    project.fusion("land", run["run"], "--to", "pr")
    [pull], rebased = server.pulls, project.show()
    assert rebased["selected"]["commit"] in project.git("ls-remote", "origin", project.branch)
    assert f"carried over from run {run['run']}" in pull["body"]
    assert [each["shipped"] for each in json.loads(project.fusion("stats", "--json").stdout)["projects"]] == [1]

    project.git("merge", "-q", "--squash", rebased["selected"]["commit"])
    project.git("commit", "-q", "--no-edit")
    assert "already in main" in project.fusion("land", run["run"]).stdout
    assert project.show("HEAD")["run"] == rebased["run"]
    assert "names no run" in project.fusion("show", "HEAD^", status=2).stderr


def test_a_request_is_found_on_the_forge_and_left_alone_if_it_has_ended_or_is_into_another_branch(project, github):
    server, land = github(project), [*command(project.show()), "--to", "pr"]
    unrecorded = shutil.copytree(project.home, project.folder / "unrecorded")
    project.fusion(*land)
    project.env["FUSION_HOME"] = str(unrecorded)  # as if it had died once the request was open
    project.commit({"README": "Main has moved.\n"})
    project.git("push", "-q", "origin", "main")
    server.pulls[0]["base"] = "release"
    assert "is into release, and not main" in project.fusion(*land, status=1).stdout
    server.pulls[0]["base"] = "main"
    project.fusion(*land)
    assert (len(server.pulls), project.git("show", f"origin/{project.branch}:README")) == (1, "Main has moved.")

    project.commit({"README": "Main has moved again.\n"})
    project.git("push", "-q", "origin", "main")
    server.end(merged=False)
    assert "/1 is closed" in project.fusion(*land, status=1).stdout
    server.end(merged=True)
    assert ("/1, which is merged" in project.fusion(*land).stdout, len(server.pulls)) == (True, 1)


def test_a_squash_with_no_trailer_is_found_and_so_is_its_revert(project):
    project.fusion("ship", "last", "--approve", project.commit_id)
    project.commit({"README": "Main has moved.\n"})
    project.git("merge", "-q", "--squash", project.branch)
    project.git("commit", "-qm", "Adding works (#1)")
    project.git("revert", "--no-edit", "HEAD")
    assert "was reverted" in project.fusion(*command(project.show()), status=1).stdout
    project.git("cherry-pick", project.branch)
    assert f"already in main, as {project.git('rev-parse', 'main')[:12]}" in project.fusion("land", "last").stdout


def test_a_shipped_run_does_not_land_on_an_approval_from_before_a_request_for_changes(project):
    run = project.show()
    project.fusion("ship", "last", "--approve", project.commit_id)
    project.fusion("revise", "last", "Refuse a negative amount.")
    assert "changes were asked for" in project.fusion("land", run["run"], status=1).stdout
    assert project.git("rev-parse", "main") == run["base"]
    project.fusion(*command(run))
    assert project.git("rev-parse", "main") == project.commit_id


def test_a_run_lands_only_on_its_own_branch_and_in_its_own_repository(project):
    run, other = project.show(), Project(project.folder / "other", FILES | {"README": "Another project.\n"})
    assert "lacks the run's base" in project.fusion(*command(run), "--repo", other.repo, status=1).stdout
    project.git("switch", "-qc", "release")
    project.commit({"README": "A release.\n"})
    release = project.git("rev-parse", "release")
    killed(project, "EntryGated", *command(run), "--target", "release")
    project.fusion("land", run["run"])
    assert project.git("rev-parse", "main", "release").split() == [project.commit_id, release]


def test_stats_counts_a_change_as_reverted_until_the_revert_is(project):
    def reverted():
        return json.loads(project.fusion("stats", "--json").stdout)["reverted"]

    project.fusion("ship", "last", "--approve", project.commit_id)
    assert reverted() is None
    project.git("merge", "-q", "--no-ff", "--no-edit", project.branch)
    project.git("revert", "--no-edit", "-m", "1", "HEAD")
    assert "Reverted: 1 of 1 shipped change" in project.fusion("stats").stdout
    assert "was reverted" in project.fusion("land", "last", status=1).stdout
    assert "was reverted" in project.fusion("ship", "last", "--to", "merge", status=2).stderr
    project.git("revert", "--no-edit", "HEAD")
    assert (reverted()["count"], reverted()["of"]) == (0, 1)
    assert "already in main" in project.fusion("land", "last").stdout


def test_every_entry_names_its_own_run_and_its_date_even_an_inherited_one(project):
    parent = project.show()
    picked = child(project, "pick", "good")
    project.fusion("ship", picked["run"], "--approve", picked["selected"]["commit"])
    said, date = project.git("log", "-1", "--format=%B%x00%at", f"fusion/{picked['run']}").split("\0")
    assert said == f"Adding works\n\nFusion-Run: {picked['run']}\n"
    assert int(parent["created"]) <= int(date) <= picked["created"]
    exported(project)


def test_gc_frees_the_base_of_a_run_that_has_landed_as_a_rebase(project):
    run = project.show()
    project.commit({"README": "Main has moved.\n"})
    project.fusion(*command(run))
    project.fusion("gc", "--retention-days", "1e-9")
    shutil.rmtree(project.home / "cache")
    assert "freed by `fusion gc`" in project.fusion("retry", run["run"], status=2).stderr
    exported(project, run["run"])


def diff(*rows, header="index 1..2 100644"):
    lines = "".join(f"{row}\n" for row in rows)
    return f"diff --git a/f b/f\n{header}\n{lines}".encode("latin-1")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (diff("@@ -1,2 +1,2 @@", " a", "-b", "+c"), diff("@@ -8,2 +9,2 @@ f", "-b", "+c", " z", header=""), True),
        (diff("@@ -0,0 +1,2 @@", "+a", "+b"), diff("@@ -0,0 +1,2 @@", "+b", "+a"), False),
        (diff("@@ -0,0 +1 @@", "+a"), diff("@@ -0,0 +1 @@", "+a\r"), False),
        (diff("@@ -0,0 +1 @@", "+\xff"), diff("@@ -0,0 +1 @@", "+\\xff"), False),
        (diff("@@ -0,0 +1 @@", "+a"), diff("@@ -0,0 +1 @@", "+a", "\\ No newline at end of file"), False),
        (diff(header="new file mode 100644"), diff(header="new file mode 100755"), False),
        (diff("GIT binary patch"), diff("GIT binary patch", header="index 1..3 100644"), False),
        (diff("GIT binary patch"), diff("GIT binary patch", header="index 3..2 100644"), False),
        (diff("@@ -0,0 +1 @@", "+a"), b"", False),
    ],
)
def test_only_context_and_line_numbers_may_differ_in_the_same_change(one, other, same):
    assert diffs.differing(one, other) == ([] if same else ["f"])
