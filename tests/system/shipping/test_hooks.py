"""A commit under the person's name meets their hooks, and no file ships past their filters."""

import pytest

from support.project import FIXED, Project, writes


def hook(project, path, script, first="#!/bin/sh\n"):
    (project.repo / path).parent.mkdir(parents=True, exist_ok=True)
    (project.repo / path).write_text(first + script + "\n")
    (project.repo / path).chmod(0o755)


def ship(project, *args, status=0):
    return project.fusion("ship", "last", "--approve", project.commit_id, *args, status=status).stderr


def state(project):
    return (
        project.git("status", "--porcelain", "--ignored"),
        project.git("diff", "HEAD"),
        project.git("worktree", "list"),
    )


def test_hooks_see_the_entry_staged_with_the_clones_tools_and_leave_the_clone_alone(project):
    seen = project.folder / "seen"
    project.git("config", "core.hooksPath", ".husky/_")
    (project.repo / ".git/info/exclude").write_text(".husky/\nnode_modules/\n")
    hook(project, ".husky/_/pre-commit", 'PATH=node_modules/.bin:$PATH sh -e "$(dirname "$0")/../pre-commit"')
    hook(project, ".husky/pre-commit", f"lint > {seen}; git stash -q; git stash pop -q --index; git add -A")
    hook(project, "node_modules/.bin/lint", "git status --porcelain; cat calc.py")
    hook(project, ".husky/_/commit-msg", 'sed -i "1s/^/[T-1] /" "$1"', first="")
    (project.repo / "calc.py").write_text("my own work\n")
    project.git("add", "calc.py")
    before = state(project)

    assert "commit-msg hook passed" in ship(project, "-m", "Add")
    assert seen.read_text() == "M  calc.py\nA  new.txt\n" + FIXED
    assert project.git("log", "-1", "--format=%s", project.branch) == "[T-1] Add"
    assert state(project) == before
    seen.unlink()
    ship(project, "-m", "Add")
    assert not seen.exists()


@pytest.mark.parametrize(
    ("name", "script", "said"),
    [
        ("pre-commit", "test $(git branch --show-current) != main", "pre-commit hook refused"),
        ("commit-msg", 'grep ^fix: "$1"', "commit-msg hook refused"),
        ("pre-commit", "echo >> calc.py", "changed calc.py"),
        ("pre-commit", "touch made; git add made", "changed made"),
    ],
)
def test_a_hook_that_refuses_or_changes_the_tree_stops_the_shipment(project, name, script, said):
    hook(project, f".git/hooks/{name}", script)
    base = project.git("rev-parse", "main")
    assert said in ship(project, "--to", "merge", "-m", "Add", status=None)
    assert (project.git("rev-parse", "main"), project.git("status", "-s")) == (base, "")
    assert "No commit hook ran" in ship(project, "--to", "merge", "-m", "Add", "--no-verify")
    assert project.git("rev-parse", "main^") == base


def test_fusions_own_commit_meets_no_hook_and_says_so(project):
    hook(project, ".git/hooks/pre-commit", "exit 1")
    assert "No commit hook ran" in ship(project)


def played(project, files, *args):
    project.agent("maker", writes({"calc.py": FIXED} | files))
    project.judge("fair")
    project.tournament(candidates=[] if args else ["maker"], jury=["fair"])
    said = project.fusion(*project.run_args(*args)).stderr
    view = project.show()
    project.commit_id = view["selected"]["commit"]
    return said, view["warnings"]


@pytest.mark.parametrize("rules", [".gitattributes", ".git/info/attributes"])
def test_a_file_under_a_clean_filter_ships_only_as_the_filter_stores_it(tmp_path, rules):
    project = Project(tmp_path)
    for key, value in {"clean": "base64", "smudge": "base64 -d"}.items():
        project.git("config", f"filter.coded.{key}", value)
    project.commit({rules: "keys/** filter=coded\n", "keys/old": "user=test\n"})

    said, warnings = played(project, {"keys/new": "password=made-up\n", ".gitattributes": ""})
    assert "cannot run the git filter `coded`" in said
    assert any("keys/new (filter `coded`)" in warning for warning in warnings)
    assert "keys/new" in ship(project, "--no-verify", status=None)
    assert "made-up" not in project.git("cat-file", "--batch-all-objects", "--batch")

    project.git("switch", "-qc", "mine")
    project.commit({"calc.py": FIXED, "keys/new": "password=made-up\n"})
    project.git("switch", "-q", "main")
    played(project, {}, "--ref", "mine")
    ship(project, "--to", "merge")
    assert (project.repo / "keys/new").read_text() == "password=made-up\n"


def test_a_locked_clone_ships_no_secret_and_a_filter_that_is_not_set_up_is_skipped(tmp_path):
    project = Project(tmp_path)
    project.commit({".gitattributes": "*.key filter=git-crypt\n*.ipynb filter=nbstripout\n"})
    played(project, {"a.key": "made-up", "b.ipynb": "{}"})
    said = ship(project, status=None)
    assert "a.key (filter `git-crypt`) would go" in said
    assert "b.ipynb" not in said


def test_a_new_lfs_file_ships_as_a_pointer_with_its_content(tmp_path):
    project = Project(tmp_path)
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.big filter=lfs -text\n"})
    project.config["gate"]["checks"]["content"] = "test ! -e new.big || grep -x large new.big"
    assert not any("filter" in warning for warning in played(project, {"new.big": "large\n"})[1])
    ship(project, "--to", "merge")
    assert project.git("show", "HEAD:new.big").startswith("version https://git-lfs")
    assert ((project.repo / "new.big").read_text(), project.git("status", "-s")) == ("large\n", "")
