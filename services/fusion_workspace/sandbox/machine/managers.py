"""The versions that the person's shell gets from mise, asdf, pyenv and corepack, which look for them under HOME."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fusion_runtime.system.files import with_folders
from fusion_runtime.worker.sandbox import Command

VARIABLES = """
    MISE_CONFIG_DIR MISE_GLOBAL_CONFIG_FILE MISE_ENV COREPACK_HOME XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME
""".split()  # noqa: SIM905
COREPACK = ".corepack"
_TOOL_VERSIONS, _PYTHON_VERSION = ".tool-versions", ".python-version"
_ASDF_VERSION = re.compile(r"ASDF_\w+_VERSION")
_MISE_SECONDS = 30


class Managers:
    """A version that a checkout pins wins, as it does in the clone. These fill in what it leaves open."""

    def __init__(self, environ: Mapping[str, str], home: Path, roots: Mapping[str, Path]) -> None:
        self._environ, self._home, self._roots = environ, home, roots
        self._here = Path(os.path.realpath(".")) if os.access(".", os.X_OK) else home
        cache = Path(environ.get("XDG_CACHE_HOME") or home / ".cache")
        self._corepack = Path(environ.get("COREPACK_HOME") or cache / "node/corepack")

    def behind(self, folder: Path) -> list[Path]:
        """What to put on PATH after this folder. A shim of mise's that finds no version runs the next program there."""
        root = self._roots.get("MISE_DATA_DIR")
        if root and folder == root / "shims":
            # Its config is not lent, since that may set secrets. It is asked instead.
            with suppress(OSError, StopIteration, subprocess.SubprocessError):
                mise = next(real for real in map(Path.resolve, folder.iterdir()) if real.name.startswith("mise"))
                asked = subprocess.run(
                    ["mise", "bin-paths"],
                    executable=mise,
                    env={**self._environ, "MISE_OFFLINE": "1"},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_MISE_SECONDS,
                    check=True,
                )
                return [Path(line) for line in os.fsdecode(asked.stdout).splitlines()]
        return []

    def variables(self, command: Command) -> Iterator[tuple[str, str]]:
        own = [command.cwd, *command.write]
        upward = [command.cwd, *command.cwd.parents]
        top = next(folder for folder in reversed(upward) if folder in own)
        inside = upward[: upward.index(top) + 1]
        if "MISE_DATA_DIR" in self._roots:
            yield "MISE_TRUSTED_CONFIG_PATHS", os.pathsep.join(map(str, own))
            # Above the checkout may lie the person's home, where mise would stop at a config that it cannot read.
            yield "MISE_CEILING_PATHS", str(top.parent)
        if "ASDF_DATA_DIR" in self._roots:
            pinned = _asdf_versions(_read(folder / _TOOL_VERSIONS) for folder in inside)
            yield from ((name, value) for name, value in self._asdf.items() if name not in pinned)
            yield from ((name, value) for name, value in self._environ.items() if _ASDF_VERSION.fullmatch(name))
        if self._python and "PYENV_VERSION" not in self._environ:  # noqa: SIM102
            if not any(os.path.lexists(folder / _PYTHON_VERSION) for folder in inside):
                yield "PYENV_VERSION", self._python
        if self._package_managers:
            yield "COREPACK_HOME", str(command.home / COREPACK)

    def readable(self) -> list[Path]:
        """With the version files that a manager would meet on its way up from a checkout."""
        names = (_TOOL_VERSIONS, _PYTHON_VERSION)
        return [*self._package_managers, *(self._home / name for name in names)]

    def furnish(self, home: Path) -> None:
        for path, text in self._files.items():
            with suppress(OSError), with_folders(home, path).open("xb") as file:
                file.write(text)
        for version in self._package_managers:
            with suppress(OSError):
                with_folders(home, Path(COREPACK, version.relative_to(self._corepack))).symlink_to(version)

    @cached_property
    def _files(self) -> dict[Path, bytes]:
        files = {}
        if "ASDF_DATA_DIR" in self._roots:
            files = {Path(name): _read(self._home / name) for name in (_TOOL_VERSIONS, ".asdfrc")}
        if self._package_managers:
            files[Path(COREPACK, "lastKnownGood.json")] = _read(self._corepack / "lastKnownGood.json")
        return {path: text for path, text in files.items() if text}

    @cached_property
    def _python(self) -> str:
        """From a .python-version that is not committed, or that lies above the clone."""
        texts = (_read(folder / _PYTHON_VERSION) for folder in self._upward if "PYENV_ROOT" in self._roots)
        return ":".join(words[0] for words in _lines(next(filter(None, texts), b"")))

    @cached_property
    def _package_managers(self) -> list[Path]:
        """Those that corepack has fetched. Checks have no network to fetch them again."""
        with suppress(OSError):
            return sorted(marker.parent for marker in self._corepack.glob("v1/*/*/.corepack"))
        return []

    @cached_property
    def _asdf(self) -> dict[str, str]:
        """From a .tool-versions that is not committed, or that lies above the clone. The home's is copied."""
        return _asdf_versions(_read(folder / _TOOL_VERSIONS) for folder in self._upward if folder != self._home)

    @property
    def _upward(self) -> list[Path]:
        return [self._here, *self._here.parents]


def _asdf_versions(nearest_first: Iterable[bytes]) -> dict[str, str]:
    lines = [words for text in nearest_first for words in _lines(text)]
    return {f"ASDF_{tool.upper().replace('-', '_')}_VERSION": " ".join(rest) for tool, *rest in reversed(lines)}


def _lines(text: bytes) -> list[list[str]]:
    lines = os.fsdecode(text).replace("\0", "").splitlines()
    return [words for line in lines if (words := line.partition("#")[0].split())]


def _read(path: Path) -> bytes:
    """A small file. In a checkout it may be anything, such as a pipe."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(1 << 16)
    return b""
