"""An entry is what `git add -A && git commit` makes in the person's clone."""

import os
import random

import pytest

from support.clones import sh

BASE = r"""
mkdir -p src lib docs
printf '*.log\nlib/\n!keep.log\n' > .gitignore
printf '*.bat text eol=crlf\n' > .gitattributes
for name in a.txt Readme src/b.txt src/c.bat docs/d.md lib/vendored.txt old.log; do printf "$name\nb\n" > $name; done
printf 'a\r\nb\r\n' > src/crlf.dat; echo run > run.sh; chmod +x run.sh
git add -Af; git commit -qm base
"""
SETTINGS = [
    "echo PLAN.md >> .git/info/exclude",
    r"printf '\357\273\277*.tmp\r\n*.md\n' > ~/.config/git/ignore; echo '!new.md' >> .git/info/exclude",
    r"printf 'notes/' > ~/ignores; git config --global core.excludesFile '~/ignores'",
    "git config core.autocrlf input",
    "git config core.autocrlf true",
    "git config core.eol crlf; echo '*.md text' >> .git/info/attributes",
    "echo '*.bat -text' >> .git/info/attributes",
    r"printf '*.txt text\n*.bat -text\n' > ~/.config/git/attributes",
    "git config core.fileMode false",
    "git checkout -q --detach",
]
PATHS = [
    *("a.txt", "Readme", "src/b.txt", "src/c.bat", "src/crlf.dat", "docs/d.md", "lib/vendored.txt", "old.log"),
    *("run.sh", "README", "new.md", "PLAN.md", "x.tmp", "keep.log", "lib/new.txt", "notes/n.txt", "new/deep/e.bat"),
]
STEPS = [
    r"mkdir -p $(dirname $P); printf 'one\n%s\n' $N >> $P",
    r"mkdir -p $(dirname $P); printf 'one\r\n%s\r\n' $N > $P",
    "mkdir -p $(dirname $P); echo $N > $P; git add -f $P",
    "mkdir -p $(dirname $P); echo $N > $P; git add -fN $P",
    "mkdir -p $(dirname $Q); git mv $P $Q",
    "mkdir -p $(dirname $Q); mv $P $Q",
    "rm $P",
    "git rm -qf $P",
    "git rm -qf --cached $P",
    "chmod +x $P",
    "chmod -x $P",
    "git update-index --chmod=+x $P",
    "rm -f $P; ln -s nowhere-$N $P",
    "echo $P >> .gitignore",
    "echo $P >> .git/info/exclude",
    "git add -A",
    "git add -A; git commit -qm step",
    "git reset -q",
    "git update-index --split-index",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUSION_TEST_SEEDS", "20"))))
def test_random_work_under_random_settings_gives_gits_own_tree(clone, seed):
    draw = random.Random(seed)
    clone.sh(BASE + "\n".join(draw.sample(SETTINGS, 3)) + "\ngit ls-files -z | xargs -0 rm; git checkout -q .")
    # A step that git or the shell refuses is refused on both sides.
    work = "".join(
        f"P={draw.choice(PATHS)} Q={draw.choice(PATHS)} N={n}; test -L $P || ({draw.choice(STEPS)}) || :\n"
        for n in range(14)
    )
    entry = clone.pack().entry(work)
    clone.sh(work + "git add -A; git commit -q --allow-empty -m all")
    assert clone.in_checkout("git ls-tree -r HEAD", entry) == clone.sh("git ls-tree -r HEAD"), work


@pytest.mark.parametrize(
    "work",
    [
        r"git mv src/crlf.dat moved.dat; printf 'c\r\n' >> moved.dat",
        "echo '* text=auto' >> .gitattributes; git add --renormalize .",
        "git rm -qr --cached .",
    ],
)
def test_committed_crlf_is_kept_by_a_move_and_normalised_on_request(clone, work):
    clone.sh(BASE + "git config core.autocrlf input")
    assert clone.pack().entry(work).tree == clone.sh(f"{work}; git add -A; git write-tree")


@pytest.fixture
def based(clone):
    clone.sh(BASE)
    return clone.pack()


def test_the_agents_git_status_obeys_personal_rules_in_a_linked_worktree_too(clone, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(clone.folder / "xdg"))
    clone.sh(BASE + "echo PLAN.md >> .git/info/exclude; git worktree add -q ../linked")
    clone.sh("mkdir -p ../xdg/git; echo .idea/ > ../xdg/git/ignore")
    clone.repo = clone.folder / "linked"
    work = "mkdir .idea; touch PLAN.md .idea/x new"
    assert clone.pack().in_checkout(f"{work}; git status --porcelain") == "?? new"
    assert clone.changes(work) == {"new": "A"}


def test_a_worktree_or_repository_inside_stays_out_and_is_named(based):
    work = """git worktree add -q trees/one; git init -q tool; touch tool/x; git clone -q . staged; git add -A staged
        git init -q src; touch src/new; mkdir plain; touch plain/.git plain/x"""
    assert based.changes(work) == {"src/new": "A", "plain/x": "A"}
    assert based.last.left_out == ["staged", "tool", "trees/one"]


def test_a_tools_file_enters_only_by_force(based):
    work = """mkdir -p lib/node_modules/p __pycache__ env/bin; touch env/pyvenv.cfg env/bin/python __pycache__/a.pyc
        touch lib/node_modules/p/kept lib/node_modules/p/other; git add -A; git add -f lib/node_modules/p/kept"""
    assert based.changes(work) == {"lib/node_modules/p/kept": "A"}


def test_what_setup_made_enters_only_by_force(based):
    assert based.changes("git add -A; git add -f lib/made", "touch made lib/made lib/other") == {"lib/made": "A"}


def test_a_sparse_checkout_deletes_nothing_on_either_side(clone):
    clone.sh(BASE + "git sparse-checkout set src")
    work = "test -f docs/d.md; git sparse-checkout set --sparse-index src; test ! -e docs; echo more >> src/b.txt"
    assert clone.pack().changes(work) == {"src/b.txt": "M"}


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git",
        "echo nonsense > .git/index",
        "rm .git/index; mkfifo .git/index .git/info/exclude .git/sharedindex.1",
        "git add -A; mkfifo .git/sharedindex.1; ln -s /dev/zero .git/info/exclude; rm .git/config; mkfifo .git/config",
        "git add -A; git config core.fsmonitor 'touch ran'; git config filter.x.clean 'touch ran'\n"
        "echo '* filter=x' > .git/info/attributes",
    ],
)
def test_a_broken_git_folder_costs_no_work_and_runs_nothing(based, damage):
    assert based.changes(f"echo more >> a.txt; {damage}") == {"a.txt": "M"}
    assert not list(based.folder.rglob("ran"))


def test_a_new_lfs_file_is_gits_own_pointer_and_a_checkout_has_its_content(clone):
    clone.sh(
        "git lfs install; git lfs track '*.big'; echo old > old.big; echo same > plain; git add -A; git commit -m a"
    )
    work = "echo new > new.big; echo more >> old.big; cp plain copy.big; touch empty.big"
    entry = clone.pack().entry(work)
    assert entry.tree == clone.sh(f"{work}; git add -A; git write-tree")
    assert clone.in_checkout("cat new.big old.big copy.big; git status -s", entry).split() == [
        "new",
        "old",
        "more",
        "same",
    ]

    earlier = clone.workspace()
    clone.sh("git reset -q --hard; touch later; git add -A; git commit -m b")
    workspace = clone.pack().workspace()
    rebased = workspace.commit(workspace.rebased(earlier, entry)[0], "Entry")
    assert sh(clone.checkout(rebased), "cat later new.big") == "new"


def test_a_file_moved_into_a_tools_folder_is_not_a_deletion(clone):
    clone.sh("echo code > shim.js; touch empty; git add -A; git commit -qm base")
    moves = "mkdir node_modules; git mv shim.js node_modules; rm empty; touch node_modules/litter; git add -A"
    assert clone.pack().changes(moves) == {"empty": "D", "node_modules/shim.js": "A", "shim.js": "D"}
