"""The commits to replay, each divided into its tests and its fix."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from fusion_contracts.errors import BadInput
from fusion_contracts.settings.gate import GateSettings
from fusion_contracts.text import clip, one_line
from fusion_gate.patterns import tests_matcher
from fusion_workspace import diffs
from fusion_workspace.git import objects
from fusion_workspace.git.objects import Edits
from fusion_workspace.git.process import Git

_LOG = ("log", "--no-show-signature", "--encoding=UTF-8", "-z")
_MERGED = 30  # messages of a merged branch


class Commit(Struct, frozen=True):
    id: str
    parent: str | None  # the first, so that a merge stands for all that it brought in
    title: str


class Change(Struct, frozen=True):
    tests: list[diffs.FileDiff]
    fix: list[diffs.FileDiff]
    lines: int  # added and deleted, in both


class Commits:
    """Reads the person's repository. The trees that it makes go where `git` writes, which must be elsewhere."""

    def __init__(self, git: Git, gate: GateSettings) -> None:
        self.git = git
        self.is_test = tests_matcher(gate.with_defaults().tests)

    def latest(self, count: int) -> list[Commit]:
        return self._listed("HEAD", count)

    def named(self, names: Sequence[str]) -> list[Commit]:
        """Commits, and ranges such as `v1.0..main`."""
        return list(dict.fromkeys(commit for name in names for commit in self._listed(name, -1 if ".." in name else 1)))

    def _listed(self, name: str, most: int) -> list[Commit]:
        options = ("--first-parent", f"--max-count={most}", "--format=%H %P%n%s")
        listed = self.git.run(*_LOG, *options, "--end-of-options", name, "--", ok=(0, 128))
        if not listed:
            raise BadInput(f"{one_line(name)!r} names no commit in {self.git.cwd}. See `git log --oneline`.")
        commits = []
        for record in listed.decode(errors="replace").removesuffix("\0").split("\0"):
            ids, _, title = record.partition("\n")
            commit, *parents = ids.split()
            commits.append(Commit(commit, parents[0] if parents else None, clip(one_line(title), 200)))
        return commits

    def message(self, commit: Commit) -> str:
        """Its message and, for a merge, those of the commits that it brought in."""
        said = self.git.run(*_LOG, f"--max-count={_MERGED}", "--format=%B", f"{commit.parent}..{commit.id}", "--")
        return said.decode(errors="replace").replace("\0", "\n").strip()

    def edits(self, old: str, new: str) -> Edits:
        raw = self.git.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
        return objects.parse_edits(raw)

    def change(self, commit: Commit) -> Change:
        assert commit.parent
        diff = self.git.run("diff-tree", "-r", "-p", "--no-renames", commit.parent, commit.id)
        files = diffs.parse(diffs.decode(diff))
        tests = [file for file in files if self.is_test(file.path)]
        return Change(tests, [file for file in files if not self.is_test(file.path)], diffs.changed_lines(diff))

    def holds(self, commit: str, text: str) -> bool:
        """Whether any file of the commit has this one line of text."""
        grep = ("-c", "submodule.recurse=false", "grep", "-qwF", "-f", "-", commit, "--")
        return self.git.attempt(*grep, stdin=text.encode()).returncode == 0

    def with_tests_of(self, commit: str, tree: str) -> str:
        """The tree, with all its tests exactly as the commit has them."""
        tests = {path: leaf for path, leaf in self.edits(tree, commit).items() if self.is_test(path)}
        # The person's settings would run a hook, or write a part of the index into their repository.
        plain = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=")
        with TemporaryDirectory(prefix="fusion-index-") as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git.run(*plain, "read-tree", tree)
            edits = objects.index_info(tests, objects.algorithm_of(commit))
            git.run(*plain, "update-index", "-z", "--index-info", stdin=edits)
            return git.line(*plain, "write-tree")
