"""git answers in a checkout as it does in the person's clone."""

import pytest
from msgspec import structs

from support.project import FIXED, Project, writes

STEP = "step() { echo $1 >> file; git add -A; git commit -qm $1; }\n"
CHANGED = "for base in {}; do git diff --name-only $base...HEAD; done"


@pytest.mark.parametrize(
    ("place", "names"),
    [
        (":", "main origin/main origin/HEAD origin @{u}"),
        ("git checkout -q --detach", "main origin/main"),
        ("git branch -m master; git switch -qc main/fix", "master main/fix origin/main/fix"),
        ("git switch -qc fusion/r1; git branch -qu main", "fusion/r1 main @{u}"),
        (
            """git branch -m trunk; git clone -q . ../up; git remote add team ../up; git fetch -q team
            git remote set-head team -a; git switch -qc 'fix/"é"' --track team/trunk; step own""",
            """'fix/"é"' trunk team/trunk team/HEAD @{u}""",
        ),
    ],
)
def test_the_clones_branches_stay_at_the_base_for_the_gate_and_an_agent_that_commits(clone, place, names):
    clone.sh(f"{STEP} step one; step two; git branch private; {place}")
    entry, each = clone.pack().entry("touch new"), ["new"] * len(names.split())
    assert clone.in_checkout(CHANGED.format(names), entry).split() == each
    assert clone.in_checkout("touch new; git add -A; git commit -qm x; " + CHANGED.format(names)).split() == each
    assert clone.in_checkout("git fsck; git clone -q . ../again; git branch -a --list '*private'") == ""


def test_a_base_stored_by_the_first_release_has_main_and_its_tag(clone):
    clone.sh(f"{STEP} step one; git tag v1; step two")
    clone.base = structs.replace(clone.pack().base, clone=None)
    said = clone.in_checkout(CHANGED.format("main") + "; git describe --abbrev=0", clone.entry("touch new"))
    assert said.split() == ["new", "v1"]


TAGGED = [
    "git tag -am a v1.9; step b; git tag -am a v1.10; step c; git tag -am a nightly; step d",
    "git tag v1.9; step b; git tag v1.10; git tag web-2.0; step c; git tag nightly",
    "git tag -am a v1.0; step b; git tag v1.1; step c; git tag v1.2-rc1; step d",
    "git tag -am a v1.0; git tag -am a v1.0-signed v1.0; git tag latest; git tag blob HEAD:file; step b",
]
LATER = "; git switch -qc later; step later; git tag -am a v9.0; git switch -q main"
FORMS = ["--tags", "--tags --match 'v*'", "--tags --match 'web-*'", "--tags --exclude '*rc*' --exclude nightly"]


def described(forms, options=""):
    return "".join(f"git describe {options} {form} || echo none\n" for form in forms)


@pytest.mark.parametrize("tags", TAGGED)
def test_describe_names_the_clones_tag_and_with_history_its_distance_too(clone, tags):
    clone.sh(f"{STEP} step a; {tags}{LATER}")
    names, whole = described(FORMS[tags == TAGGED[3] :], "--abbrev=0"), described(["", "--long", *FORMS])
    assert clone.pack().in_checkout(names) == clone.sh(names)
    assert clone.pack(history=10).in_checkout(whole) == clone.sh(whole)


@pytest.mark.parametrize("kind", ["", "-am release"])
def test_describe_finds_an_older_release_line_behind_many_newer_tags(clone, kind):
    releases = "".join(f"step {name}; git tag {kind} {name}\n" for name in ("v1.8.0", "v1.9.0", "v1.9.1", "v2.0.0"))
    nightlies = "for n in $(seq 120); do echo create refs/tags/nightly-$n HEAD; done | git update-ref --stdin"
    clone.sh(f"{STEP} {releases} step a; {nightlies}; step b")
    names = described(["--match 'v1.*'", "--match 'v1.8.*'", "--match 'v*' --exclude v2.0.0"], "--tags --abbrev=0")
    assert clone.pack().in_checkout(names).split() == clone.sh(names).split() == ["v1.9.1", "v1.8.0", "v1.9.1"]


def test_plain_describe_passes_over_a_lightweight_nightly(clone):
    clone.sh(f"{STEP} step a; git tag -am a v1.0; step b; git tag nightly")
    assert clone.pack().in_checkout(described(["", "--tags --match 'v*'"])).split() == ["v1.0", "v1.0"]


@pytest.mark.parametrize(
    ("kind", "history", "depth"), [("", 1, 2), ("", 100, 101), ("--depth 3", 100, 3), ("--filter=blob:none", 2, 3)]
)
def test_history_is_a_clone_of_that_depth_with_nothing_later(clone, kind, history, depth):
    clone.sh(
        f"""{STEP} step a; step b; git switch -qc side; touch side; git add -A; git commit -qm side; git switch -q main
        step c; step d; git merge -q side; step e{LATER}; git config uploadpack.allowFilter true
        git clone -q {kind} "file://$PWD" ../mine; git clone -q --no-tags --depth {depth} "file://$PWD" ../deep"""
    )
    clone.repo = clone.folder / "mine"
    asked = "git fsck; git log -p --no-decorate; git blame -l file; git rev-parse --is-shallow-repository\n"
    objects = "git cat-file --batch-all-objects --batch-check"
    assert clone.pack(history).in_checkout(asked + objects) == clone.sh("cd ../deep; " + asked + objects)


def test_runs_rebases_and_fusion_checkout_have_history_and_it_never_shows_hidden_tests(tmp_path):
    project = Project(tmp_path)
    project.commit({"hidden/test_it.py": "secret\n"})
    project.git("rm", "-r", "--cached", "hidden")
    project.git("commit", "-m", "Hide")
    project.commit({".gitignore": "__pycache__/\nhidden/\n"})
    project.config["gate"] |= {"history": 1}
    project.config["gate"]["checks"]["log"] = "test $(git rev-list --count main) = 2"
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    project.run()
    project.commit({"later": ""})
    project.fusion("rebase", "last")
    project.fusion("checkout", "last", tmp_path / "out")
    assert project.git("-C", "../out", "rev-list", "main") == project.git("rev-list", "-2", "main")

    project.config["gate"]["history"] = 3
    project.task.write_text("---\nhidden: repo/hidden\n---\n" + project.task.read_text())
    assert "were once committed" in project.fusion(*project.run_args(), status=2).stderr
