"""The commits to replay, each divided into its tests and its fix."""

import re
from collections.abc import Sequence
from functools import cache, partial

from msgspec import Struct

from fusion_cli.repository.git import has_folder
from fusion_cli.runs.planning.workplace import UNDRAFTED
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.gate import RUNNER_FILES, GateSettings
from fusion_contracts.text import clip, one_line
from fusion_gate.base_tests.commands import CommandTargets, reach_of
from fusion_gate.patterns import matcher, tests_matcher
from fusion_workspace import diffs
from fusion_workspace.git import objects
from fusion_workspace.git.objects import Edits
from fusion_workspace.git.paths import split
from fusion_workspace.git.process import Git

_LOG = ("log", "--no-show-signature", "--encoding=UTF-8", "-z")
_MERGED = 30  # messages of a merged branch
_RECIPE = re.compile(r"(file(\.ya?ml)?|\.mk)$")

is_setting = matcher([*RUNNER_FILES, "!conftest.py", "!*.setup.*"])
"""Whether a file only configures a runner or a linter. Fixtures call the code, as tests do."""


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
        self._gate = gate.with_defaults()
        self._is_listed = tests_matcher(self._gate.tests)
        self.reach = cache(self._find_reach)
        self.recipes = cache(self._find_recipes)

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

    def is_test(self, commit: Commit, path: str) -> bool:
        """As the gate has it, so with the scripts that checks run."""
        return self._is_listed(path) or (path in self.reach(commit.id).drivers and path not in self.recipes(commit))

    def change(self, commit: Commit) -> Change:
        assert commit.parent
        diff = self.git.run(
            "diff-tree", "-r", "-p", "--no-renames", "--ignore-submodules=none", commit.parent, commit.id
        )
        files = diffs.parse(diffs.decode(diff))
        tests = [file for file in files if self.is_test(commit, file.path)]
        fix = [file for file in files if not self.is_test(commit, file.path)]
        return Change(tests, fix, diffs.changed_lines(diff))

    def barred(self, commit: Commit) -> Edits:
        """What undoes the commit's changes to protected and discarded paths. No entry needs to add its new tests."""
        assert commit.parent
        protected, discarded = matcher(self._gate.protected), matcher(self._gate.discard)
        return {
            path: leaf
            for path, leaf in self.edits(commit.id, commit.parent).items()
            if (protected(path) or discarded(path)) and (leaf or not self.is_test(commit, path))
        }

    def has_dir(self, commit: str) -> bool:
        """Whether it has the folder in which commands start."""
        return has_folder(self.git, commit, self._gate.dir)

    def holds(self, commit: str, text: str) -> bool:
        """Whether any file of the commit has this one line of text."""
        grep = ("-c", "submodule.recurse=false", "grep", "-qwF", "-f", "-", commit, "--")
        return self.git.attempt(*grep, stdin=text.encode()).returncode == 0

    def read(self, tree: str, path: str) -> bytes | None:
        return self.git.run("cat-file", "blob", f"{tree}:{path}", ok=(0, 128)) or None

    def _find_reach(self, commit: str) -> CommandTargets:
        paths = set(split(self.git.run("ls-tree", "-r", "-z", "--name-only", commit)))
        return reach_of(Contract.freeze(UNDRAFTED, self._gate, commit), paths, partial(self.read, commit))

    def _find_recipes(self, commit: Commit) -> list[str]:
        """The checks' Makefiles and the like that the commit changes. They also build, so they are part of its fix."""
        assert commit.parent
        drivers = self.reach(commit.id).drivers
        return [path for path in self.edits(commit.parent, commit.id) if path in drivers and _RECIPE.search(path)]
