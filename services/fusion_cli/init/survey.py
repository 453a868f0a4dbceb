"""A repository as its last commit has it, which is all that the gate will see."""

import copy
import json
import posixpath
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct
from pathspec import GitIgnoreSpec

from fusion_cli.repository.repository import Repository
from fusion_contracts.settings.gate import Check
from fusion_workspace.git.paths import escaped, split

REPORT = "junit.xml"

# A manifest in one of these belongs to something that the project shows, tests against or borrows.
_ASIDE = re.compile(
    r"(^|/)([._][^/]*|(example|sample|demo|doc|test|fixture|template|benchmark|playground)s?|bench|benches|fuzz|e2e"
    r"|testdata|vendor|third[-_]party|node_modules|site-packages|[^/]*\{\{[^/]*)(/|$)"
)


class Recipe(Struct, frozen=True):
    """How to install and check one project. Folders and `inputs` are named from the repository's top."""

    name: str
    setup: str | None
    check: Check | None  # its tests
    cross: str | None = None
    tests: list[str] = []  # patterns that may hold tests, besides the gate's defaults
    env: list[str] = []  # variables that would point `setup` at a private registry
    folder: str = ""  # where its checks run
    root: str = ""  # where `setup` runs: its workspace, or its own folder
    programs: list[str] = []  # the folders of programs that `setup` makes
    sources: str = "*"  # shell patterns for the files that `cross` can run
    build: Check | None = None  # runs in `root`, before its tests
    linters: dict[str, Check] = {}
    inputs: list[str] = []  # patterns for all that `setup`'s products depend on
    notes: list[str] = []  # for the person


class Survey:
    """The commit as seen from one of its folders, which is at first the top."""

    def __init__(self, repository: Repository, environ: Mapping[str, str]) -> None:
        def read(path: str) -> str:
            content = repository.git.attempt("cat-file", "blob", f"{repository.head}:{path}").stdout
            return content.decode("utf-8-sig", errors="replace")

        self.environ, self.folder, self._read = environ, "", cache(read)
        self.paths = frozenset(split(repository.git.run("ls-tree", "-r", "-z", "--name-only", repository.head)))
        self._all = self.paths

    def at(self, folder: str) -> "Survey":
        """The view from a folder that is named from the top."""
        view, prefix = copy.copy(self), folder and folder + "/"
        view.folder = folder
        view.paths = frozenset(path.removeprefix(prefix) for path in self._all if path.startswith(prefix))
        return view

    def from_top(self, path: str) -> str:
        return "/".join(PurePosixPath(posixpath.normpath(posixpath.join(self.folder, path))).parts)

    def upwards(self) -> Iterator["Survey"]:
        """This folder, and each above it."""
        yield self
        yield from (self.at("/".join(parent.parts)) for parent in PurePosixPath(self.folder).parents)

    def holding(self, *manifests: str) -> list["Survey"]:
        """The projects here and below that have one of these files, outermost first."""
        folders = {posixpath.dirname(path) for path in self.paths if posixpath.basename(path) in manifests}
        usable = (folder for folder in sorted(folders) if folder.isprintable() and not _ASIDE.search(folder))
        return [self.at(self.from_top(folder)) for folder in usable]

    def matching(self, *patterns: str) -> list[str]:
        """The paths that match, as in .gitignore."""
        spec = GitIgnoreSpec.from_lines(patterns)
        return sorted(path for path in self.paths if spec.match_file(path))

    def lists(self, member: "Survey", globs: list[str]) -> bool:
        """Whether a workspace's globs name a folder below it. One that starts with `!` takes it out again."""
        path = posixpath.relpath(member.folder or ".", self.folder or ".") + "/manifest"
        listed = False
        for glob in (one for each in globs for one in _alternatives(each.replace("\\", "/"))):
            with suppress(ValueError, re.error):  # a broken glob names nothing
                if GitIgnoreSpec.from_lines([f"/{posixpath.normpath(glob.lstrip('!'))}/manifest"]).match_file(path):
                    listed = not glob.startswith("!")
        return listed

    def text(self, path: str) -> str:
        """A file's text, which is empty if the commit has no such file."""
        return self._read(self.from_top(path)) if self.from_top(path) in self._all else ""

    def data(self, path: str) -> dict[str, Any]:
        """A JSON or TOML file. One that is missing or broken says nothing."""
        try:
            parsed = (json.loads if path.endswith(".json") else tomllib.loads)(self.text(path))
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}

    def installed(self, program: str) -> bool:
        return shutil.which(program, path=self.environ.get("PATH")) is not None

    def pattern(self, path: str = "") -> str:
        """A pattern for one file, or for all that a folder holds."""
        return "/" + literal if (literal := escaped(self.from_top(path))) else "*"


def _alternatives(glob: str) -> list[str]:
    """`{apps,libs}/*` as `apps/*` and `libs/*`."""
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    before, after = glob[: braces.start()], glob[braces.end() :]
    return [one for word in braces[1].split(",") for one in _alternatives(before + word + after)]


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The table at these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    """Every string in a value, however deep."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)]
    return [value] if isinstance(value, str) else []
