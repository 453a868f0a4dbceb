"""Finds what installed programs need to run, and leaves out the credentials that live beside them."""
# ruff: noqa: PTH110, PTH113

import os
from collections.abc import Iterator
from os.path import exists, isfile  # Path's own methods raise where they may not look
from pathlib import Path

from fusion_workspace.sandbox.machine.view import View

# Version managers, whose shims reach all over their own folder.
_MANAGERS = frozenset(
    {".pyenv", ".rbenv", ".nodenv", ".goenv", ".jenv", ".nvm", ".volta", ".asdf", ".sdkman", ".rustup", "mise", "fnm"}
)
# One of these marks a folder that holds a toolchain and nothing else.
_MARKERS = ("pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool", "lib/modules", "libexec/pyenv")
_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "share")
_CREDENTIALS = (".npmrc", ".condarc", ".netrc", ".pypirc", ".env", "credentials", "credentials.toml", "etc/npmrc")


class Toolchains:
    """Adds installs to a view."""

    def __init__(self, view: View, home: Path) -> None:
        self._view, self._home = view, home

    def add_folder(self, folder: Path) -> None:
        """Add a folder on PATH, and whatever its links lead to."""
        real = self._view.follow(folder)
        if real is None:
            return
        self._add(self._install(real) or [real])
        if self._view.access(real) == "read":
            for link in _links_in(real):
                self.add_program(link)

    def add_program(self, program: Path) -> None:
        """Add the file, and its install if it is part of one."""
        # A virtual environment's python is a link: the environment is needed as well as the link's target.
        folder = self._view.follow(program.parent)
        if folder and self._view.access(folder) in (None, "hide") and exists(folder.parent / "pyvenv.cfg"):
            self._add([folder.parent])
        real = self._view.follow(program)
        if real and self._view.access(real) in (None, "hide"):
            itself = [real] if real.is_file() else []
            self._add(self._install(real.parent) + itself)

    def add_root(self, root: Path) -> None:
        if real := self._view.follow(root):
            self._add([real])

    def _add(self, paths: list[Path]) -> None:
        for path in paths:
            access = self._view.access(path)
            if access in ("read", "write") or self._home.is_relative_to(path):
                continue
            # In a hidden folder such as the user's repository, only installed packages count as toolchain.
            if access == "hide" and not _is_environment(path):
                continue
            self._view.allow(path)
            for name in _CREDENTIALS:
                if isfile(path / name):
                    self._view.hide(path / name)
            if exists(path / "pyvenv.cfg"):
                self._add_interpreter(path)

    def _add_interpreter(self, environment: Path) -> None:
        self.add_program(environment / "bin" / "python")
        try:
            lines = (environment / "pyvenv.cfg").read_text(errors="replace").splitlines()
        except OSError:
            return
        for name, _, value in (line.partition("=") for line in lines):
            if name.strip() == "home" and (real := self._view.follow(Path(value.strip()))):
                self._add(self._install(real))

    def _install(self, folder: Path) -> list[Path]:
        """The install that a real folder of programs belongs to."""
        for ancestor in (*reversed(folder.parents), folder):
            if ancestor.name in _MANAGERS or ancestor.name == "node_modules":
                return [ancestor]
        if folder.name not in ("bin", "sbin", "shims", "condabin"):
            return []
        prefix = folder.parent
        if self._home.is_relative_to(prefix):
            return [folder]
        if prefix == self._home / ".local":
            return [folder, prefix / "lib"]  # `share` and `state` hold every application's data
        if any(exists(prefix / marker) for marker in _MARKERS):
            return [prefix]
        return [folder, *(prefix / name for name in _PREFIX)]


def interpreter_of(script: Path) -> Path | None:
    """The program that a `#!` line names."""
    try:
        with script.open("rb") as file:
            line = file.readline(512)
    except OSError:
        return None
    words = line[2:].split() if line.startswith(b"#!") and b"\0" not in line else []
    return Path(os.fsdecode(words[0])) if words and words[0].startswith(b"/") else None


def _is_environment(path: Path) -> bool:
    return path.name == "node_modules" or exists(path / "pyvenv.cfg") or exists(path / "conda-meta")


def _links_in(folder: Path) -> Iterator[Path]:
    try:
        with os.scandir(folder) as entries:
            links = [Path(entry.path) for entry in entries if entry.is_symlink()]
        # A link to its neighbour needs nothing more, and most links are of that kind.
        yield from (link for link in links if len(link.readlink().parts) > 1)
    except OSError:
        return
