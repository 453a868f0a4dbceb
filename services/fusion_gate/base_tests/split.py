"""Divides an entry's changes into the code under test and the side that does the testing."""

import posixpath
from functools import cached_property

from msgspec import Struct

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.settings.gate import EXPECTED_OUTPUTS, FIXTURES, RUNNER_FILES
from fusion_gate.base_tests import manifests
from fusion_gate.base_tests.commands import CommandTargets, mentions, reach_of
from fusion_gate.base_tests.runners import shadowed_by
from fusion_gate.files import File
from fusion_gate.patterns import matcher, tests_matcher
from fusion_workspace.diffs import is_source
from fusion_workspace.git.paths import folders_of, parents
from fusion_workspace.git.workspace import Workspace


class Restoration(Struct):
    """What gives an entry's checkout the base's tests."""

    locked: list[str]  # the base's tests, which stay as they are from one command to the next
    restored: set[str] = set()
    rewritten: dict[str, File | None] = {}  # manifests, with the base's test settings
    changed: list[str] = []  # every test-side path that the entry changed
    unlocked: list[str] = []  # those of them that the task lets it change
    differs: bool = False  # whether the base's tests are not the entry's own


class TestFiles:
    __test__ = False  # pytest would collect it by its name

    def __init__(self, contract: Contract, workspace: Workspace) -> None:
        self._contract, self._workspace = contract, workspace
        tests = contract.gate.tests
        self._listed, self.is_unlocked = tests_matcher(tests), matcher(contract.unlock)
        self._listed_code = matcher(pattern for pattern in tests if pattern not in EXPECTED_OUTPUTS)
        self._listed_test = matcher(pattern for pattern in tests if pattern not in (*FIXTURES, *EXPECTED_OUTPUTS))
        self.is_runner_file = matcher(RUNNER_FILES)
        self.dir = contract.gate.dir
        self.base = set(workspace.base_paths())

    @cached_property
    def reach(self) -> CommandTargets:
        return reach_of(self._contract, self.base, self._workspace.read)

    @cached_property
    def locked(self) -> list[str]:
        """The base's files that an entry cannot change for the checks."""
        tests = (path for path in self.base if self._listed(path) or path in self.reach.drivers)
        return [path for path in tests if not self.is_unlocked(path)]

    def restoration(self, entry: Snapshot) -> Restoration:
        restoration, changes = Restoration(self.locked), self._workspace.changes(entry)
        for path, _ in changes:
            if self._holds(path):
                restoration.changed.append(path)
                if self.is_unlocked(path):
                    restoration.unlocked.append(path)
                elif not self._awaited(path):
                    restoration.restored.add(path)
            elif self._is_manifest(path, entry) and not self.is_unlocked(path):
                self._reverse_settings(path, entry, restoration)
        restoration.differs |= bool(restoration.restored)
        if any(posixpath.basename(path) == ".gitattributes" for path, _ in changes):
            restoration.restored.update(self.locked)  # attributes rewrite files as they are checked out
        return restoration

    def _is_manifest(self, path: str, entry: Snapshot) -> bool:
        name = posixpath.basename(path)
        if manifests.TSCONFIG.fullmatch(name):
            return path in self.base and self._workspace.mode(path, entry) is not None
        return name in manifests.NAMES

    def _reverse_settings(self, path: str, entry: Snapshot, restoration: Restoration) -> None:
        base, own = self._workspace.read(path), self._workspace.read(path, entry)
        merged = manifests.with_base_settings(posixpath.basename(path), base, own, self.reach.words)
        # Written even if it is the same, because the entry's may be a link to a file that says something else.
        restoration.rewritten[path] = None if merged is None else File(merged)
        if merged != own:
            restoration.changed.append(path)
            restoration.differs = True

    def _holds(self, path: str) -> bool:
        # With the slash, a link that is named like a folder of tests counts as one.
        listed = self._listed(path) or (path not in self.base and self._listed_code(path + "/"))
        return listed or path in self.reach.drivers or self._shadows(path)

    def _shadows(self, path: str) -> bool:
        """Whether Python would import this new module in place of the runner, or of one that the runner imports."""
        if path in self.base:
            return False
        for root in self.reach.import_roots:
            inner = path.removeprefix(root) if path.startswith(root) else ""
            # A link has no suffix, and may lead to a package.
            name = shadowed_by(inner) or shadowed_by(inner + ".py")
            if name and not (mentions(self._contract, f"{name}.py") or mentions(self._contract, f"{name}/")):
                return True
        return False

    def _awaited(self, path: str) -> bool:
        """Whether this new file stays: it is a fixture, a check names it, or the base has no tests at all."""
        if path in self.base or self._shadows(path):
            return False
        new_folders = [folder for folder in parents(path) if folder not in self._folders]
        if self.is_runner_file(path):
            if not new_folders or posixpath.basename(path) != "conftest.py":
                return False
        elif path in self.reach.drivers:  # a Makefile, which would take the place of one that the base has
            return posixpath.dirname(path) not in map(posixpath.dirname, self.reach.drivers & self.base)
        elif path in self.reach.named:
            return True
        elif not self._listed_test(path) and not self._listed_test(path + "/"):
            # An import would find `sums.js` before `sums.json`, and `sums/__init__.py` before `sums.py`.
            return not is_source(path) or self._stems.isdisjoint([posixpath.splitext(path)[0], *new_folders])
        return not self.reach.named.isdisjoint(new_folders) or not self._has_tests

    @cached_property
    def _stems(self) -> set[str]:
        return {posixpath.splitext(path)[0] for path in self.base}

    @cached_property
    def _folders(self) -> set[str]:
        return folders_of(self.base)

    @cached_property
    def _has_tests(self) -> bool:
        tests = (path for path in self.base if self._listed_test(path) and not self.is_runner_file(path))
        return any(posixpath.basename(path) not in ("__init__.py", ".gitkeep", "README.md") for path in tests)
