"""Runs the `git` program. Services run it in a `Database`, and never in a checkout's own `.git`."""

import errno
import itertools
import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.errors import Broken
from fusion_contracts.text import clip, one_line
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.objects import init_git_dir

_DISK_FULL = re.compile(rb"^(fatal|error): .*(No space left on device|Out of diskspace|Disk quota exceeded)$", re.M)
LARGE = 4 << 20
"""The size past which git streams a file, and calls it binary in a diff."""
PIECE = 1 << 20
# Bare, so that no .gitattributes applies unless a command is given a work tree.
_CONFIG = f"""\
bare = true
fileMode = true
protectHFS = true
protectNTFS = true
safeCrlf = false
fsync = none
bigFileThreshold = {LARGE}
packedGitWindowSize = 8m
packedGitLimit = 32m
hooksPath = {os.devnull}
[gc]
auto = 0
"""
# Searching for deltas costs more than it saves in one tree, and would make the bytes depend on timing.
PACK_OBJECTS = ("pack-objects", "--revs", "--stdout", "-q", "--window=0", "--compression=1", "--delta-base-offset")


@cache
def program() -> str:
    found = shutil.which("git")
    if not found:
        raise Broken("git is not on PATH. Install git 2.30 or later.")
    return found


def clean_environment() -> dict[str, str]:
    """git's variables: no credentials, and no HOME, so that it finds no config, attributes or ignores but ours."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "C",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_ATTR_NOSYSTEM": "1",
    }


def reason_in(stderr: bytes) -> str:
    """What git complained of, on one line."""
    lines = (line.strip() for line in stderr.decode(errors="backslashreplace").splitlines())
    said = [line.removeprefix("fatal: ").removeprefix("error: ") for line in lines if not line.startswith("hint:")]
    return clip(one_line("; ".join(filter(None, said))), 1000)


class Git(Struct, frozen=True):
    """git, in one folder and with exactly these variables."""

    cwd: Path
    env: Mapping[str, str]

    def using(self, **variables: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in variables.items()}})

    def attempt(
        self, *args: str | Path, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(
            [program(), *args],
            cwd=self.cwd,
            env=self.env,
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        # Not a `GitFailed`, which callers put down to the repository, the pack or the entry.
        if done.returncode and _DISK_FULL.search(done.stderr):
            raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} (git {_command(args)}: {reason_in(done.stderr)})")
        return done

    def run(
        self,
        *args: str | Path,
        stdin: bytes | IO[bytes] = b"",
        stdout: IO[bytes] | None = None,
        ok: Container[int] = (0,),
    ) -> bytes:
        done = self.attempt(*args, stdin=stdin, stdout=stdout)
        if done.returncode not in ok:
            raise GitFailed(_command(args), reason_in(done.stderr) or f"exit status {done.returncode}")
        return done.stdout or b""

    def line(self, *args: str | Path, stdin: bytes = b"", ok: Container[int] = (0,)) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        """The content of each, in order, from one process and one at a time."""
        return (b"".join(pieces) for pieces in self.in_pieces(ids))

    def in_pieces(self, ids: Iterable[str]) -> Iterator[Iterator[bytes]]:
        """As `blobs`, a piece at a time. What is unread of one is skipped when the next is asked for."""
        wanted = list(ids)
        if not wanted:
            return
        with TemporaryFile() as names:
            names.write("".join(f"{name}\n" for name in wanted).encode())
            names.seek(0)
            argv = [program(), "cat-file", "--batch", "--buffer"]
            with subprocess.Popen(
                argv, cwd=self.cwd, env=self.env, stdin=names, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as batch:
                assert batch.stdout
                for name in wanted:
                    header = batch.stdout.readline().split()
                    if len(header) != 3:
                        raise GitFailed("cat-file", f"object {name} is missing")
                    yield (pieces := _pieces(batch.stdout, int(header[2])))
                    deque(pieces, maxlen=0)
                    batch.stdout.read(1)

    def sizes(self, ids: Iterable[str]) -> list[int]:
        names = "".join(f"{name}\n" for name in ids).encode()
        if not names:
            return []
        answers = self.run("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=names).splitlines()
        return [int(answer) if answer.isdigit() else 0 for answer in answers]


def _command(args: tuple[str | Path, ...]) -> str:
    return _command(args[2:]) if args[0] == "-c" else str(args[0])


def _pieces(stream: IO[bytes], left: int) -> Iterator[bytes]:
    """The next bytes, in pieces that end where a line does, unless it is a very long one."""
    while piece := stream.read(min(left, PIECE)):
        piece += stream.readline(min(left - len(piece), PIECE))
        left -= len(piece)
        yield piece


class Database:
    """A git folder that only Fusion writes."""

    def __init__(self, folder: Path, algorithm: str, *, over: Iterable[Path] = (), shallow: str | None = None) -> None:
        """Make the folder. `over` names object folders that it reads and never writes."""
        init_git_dir(folder, algorithm, _CONFIG, shallow=shallow)
        self.folder = folder
        self.algorithm = algorithm
        self.git = Git(folder, clean_environment()).using(GIT_DIR=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=listed(over))
        self._serial = itertools.count()

    def spare(self, kind: str) -> Path:
        """An unused path."""
        return self.folder / f"{kind}-{next(self._serial)}"


def listed(folders: Iterable[Path]) -> str:
    """Object folders for git's environment, quoted because a name may hold a colon."""
    return ":".join('"' + str(folder).replace("\\", "\\\\").replace('"', '\\"') + '"' for folder in folders)


def working_in(git: Git, work_tree: Path) -> Git:
    return Git(work_tree, git.env).using(GIT_WORK_TREE=work_tree)
