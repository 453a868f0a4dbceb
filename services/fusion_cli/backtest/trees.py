"""The trees that a backtest tests: one commit's code, with another's tests."""

import posixpath
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli.backtest.commits import Commit, Commits
from fusion_gate.base_tests import manifests
from fusion_workspace.git import objects
from fusion_workspace.git.objects import FILE, Edits, Leaf
from fusion_workspace.git.process import Git

# The person's settings would run a hook, or write a part of the index into their repository.
_PLAIN = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=")


def with_tests_of(source: str, tree: str, commit: Commit, commits: Commits) -> str:
    """The tree, with its tests and their settings as the source has them. The commit says which they are."""
    tests = {}
    for path, leaf in commits.edits(tree, source).items():
        name = posixpath.basename(path)
        if commits.is_test(commit, path):
            tests[path] = leaf
        elif name in manifests.NAMES and (own := commits.read(tree, path)):
            merged = manifests.with_base_settings(name, commits.read(source, path), own, commits.reach(commit.id).words)
            if merged and merged != own:
                tests[path] = Leaf(FILE, commits.git.line("hash-object", "-w", "--stdin", stdin=merged))
    return edited(commits.git, tree, tests)


def edited(git: Git, tree: str, edits: Edits) -> str:
    with TemporaryDirectory(prefix="fusion-index-") as scratch:
        git = git.using(GIT_INDEX_FILE=Path(scratch, "index"))
        git.run(*_PLAIN, "read-tree", tree)
        lines = objects.index_info(edits, objects.algorithm_of(tree))
        git.run(*_PLAIN, "update-index", "-z", "--index-info", stdin=lines)
        return git.line(*_PLAIN, "write-tree")
