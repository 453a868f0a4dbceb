"""The person's uncommitted files in a workdir, and hiding what they and the gate's variables hold."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec

from fusion_contracts.artifacts.trees import Private, PrivateArchive, PrivateFile
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.settings.gate import GateSettings
from fusion_runtime.system.files import read_or_empty, walk, with_folders
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.paths import is_plain, is_projects_own, remove_inside
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.secrets import Secrets, in_file, in_variable, settings_in

_READ_BYTES = 256_000  # of the smallest text files, every value counts. The rest may be data, so only their settings do


class PrivateFiles:
    def __init__(self, context: JobContext, gate: GateSettings, workspace: Workspace) -> None:
        self._workspace = workspace
        names = [*gate.env, *gate.check_env()]
        self._variables = {name: context.environ[name] for name in names if name in context.environ}
        private = workspace.base.private
        self._laid: list[str] = []
        self.archive = private.archive if private else ""
        self.included, self._home = _fetch(context, private) if private else ({}, {})

    def settings(self) -> list[str]:
        """The text of the files from the person's home, which may name their registries."""
        return [file.data.decode(errors="replace") for file in self._home.values()]

    def lay_in(self, checkout: Path) -> None:
        self._laid = _lay(checkout, self.included)

    @contextmanager
    def at_home(self, home: Path) -> Iterator[None]:
        home.mkdir(mode=0o700, exist_ok=True)
        _lay(home, self._home)
        try:
            yield
        finally:
            for path in self._home:
                remove_inside(home, path)

    def copies_in(self, checkout: Path) -> list[str]:
        """The included files' paths, and every other file that is a secret one byte for byte."""
        contents = {file.data for file in self.included.values() if self._may_be_secret(file.data)}
        sizes, found = set(map(len, contents)), list(self._laid)
        for path, child in walk(checkout, is_projects_own, strict=False) if sizes else ():
            with suppress(OSError):
                alike = child.stat(follow_symlinks=False).st_size in sizes
                if alike and read_or_empty(checkout / path, max(sizes)) in contents:
                    found.append(path)
        return list(dict.fromkeys(found))

    def _may_be_secret(self, data: bytes) -> bool:
        return b"\0" in data or len(data) > _READ_BYTES or bool(self.hidden.found_in(data.decode(errors="replace")))

    @cached_property
    def secrets(self) -> Secrets:
        """What no entry may hold."""
        return Secrets(dict.fromkeys(self._values[0], "a private file"))

    @cached_property
    def hidden(self) -> Secrets:
        """What no log may hold."""
        return Secrets(dict.fromkeys([*self._values[0], *self._values[1]], "a private file"))

    @cached_property
    def _values(self) -> tuple[list[str], list[str]]:
        """Without those that the base holds too: they are public, and tests may be named after them."""
        found: list[str] = []
        lesser = [part for name, value in self._variables.items() for part in in_variable(name, value)]
        room = _READ_BYTES
        for data in sorted((file.data for file in (*self.included.values(), *self._home.values())), key=len):
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
            if "\0" not in text:
                room -= len(data)
                secrets, others = in_file(text if room >= 0 else settings_in(text))
                found, lesser = found + secrets, lesser + others
        words = {value for value in (*found, *lesser) if value.isprintable()}
        lines = self._workspace.base_lines(words).decode(errors="replace") if words else ""
        return [one for one in found if one not in lines], [one for one in lesser if one not in lines]


def _fetch(context: JobContext, private: Private) -> tuple[dict[str, PrivateFile], dict[str, PrivateFile]]:
    try:
        archive = msgspec.json.decode(context.store.get("trees", private.archive), type=PrivateArchive)
        if all(map(is_plain, (*private.included, *private.home))):
            included = {path: archive.included[path] for path in private.included}
            return included, {path: archive.home[path] for path in private.home}
    except (msgspec.DecodeError, KeyError):  # neither is quoted: it could hold a secret
        pass
    raise CorruptArtifact(f"{private.archive} does not hold the files of `gate.include` and `gate.home` by plain paths")


def _lay(root: Path, files: Mapping[str, PrivateFile]) -> list[str]:
    """Write the files, except where something is there already or a link is in the way. Returns those written."""
    laid = []
    for path, file in files.items():
        with suppress(FileExistsError):
            with_folders(root, path).touch(0o700 if file.executable else 0o600, exist_ok=False)
            (root / path).write_bytes(file.data)
            laid.append(path)
    return laid
