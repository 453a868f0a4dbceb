"""The few parts of git's formats that are read and written here directly, each to save a process."""

import hashlib
import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fusion_contracts.errors import CorruptArtifact
from fusion_workspace.git import paths

FILE, EXECUTABLE, SYMLINK, GITLINK = "100644", "100755", "120000", "160000"
NAME, EMAIL = "Fusion", "fusion@fusion.invalid"

_COMMIT_TYPE = 1
_COMMIT_BYTES = 16 << 20


class Leaf(NamedTuple):
    """What a tree holds at one path."""

    mode: str
    id: str


Listing = Mapping[str, Leaf]
Edits = Mapping[str, Leaf | None]  # None deletes


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    date: int
    message: bytes


def algorithm_of(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def id_of(kind: str, body: bytes, algorithm: str) -> str:
    digest = hashlib.new(algorithm, f"{kind} {len(body)}\0".encode(), usedforsecurity=False)
    digest.update(body)
    return digest.hexdigest()


def write_loose(git_dir: Path, kind: str, body: bytes, algorithm: str) -> str:
    object_id = id_of(kind, body, algorithm)
    path = git_dir / "objects" / object_id[:2] / object_id[2:]
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(f"{kind} {len(body)}\0".encode() + body))
    return object_id


def signature(date: int) -> str:
    return f"{NAME} <{EMAIL}> {date} +0000"


def commit_body(tree: str, parent: str | None, date: int, message: str) -> bytes:
    lineage = f"parent {parent}\n" if parent else ""
    people = f"author {signature(date)}\ncommitter {signature(date)}\n"
    return f"tree {tree}\n{lineage}{people}\n{message}\n".encode(errors="replace")


def parse_commit(body: bytes, algorithm: str) -> Commit:
    header, _, message = body.partition(b"\n\n")
    lineage = re.match(rb"tree ([0-9a-f]+)\n((?:parent [0-9a-f]+\n)*)", header)
    if not lineage:
        raise CorruptArtifact("a commit names no tree")
    date = re.search(rb"^committer .*> +(\d{1,12}) ", header, re.MULTILINE)
    return Commit(
        id=id_of("commit", body, algorithm),
        tree=lineage[1].decode(),
        parents=lineage[2].decode().split()[1::2],
        date=int(date[1]) if date else 0,
        message=message,
    )


def leading_commit(pack: Path, algorithm: str) -> Commit:
    """The one commit of a pack, which git writes before its trees and blobs."""
    with pack.open("rb") as file:
        header = file.read(13)
        if len(header) < 13 or header[:4] != b"PACK" or header[12] >> 4 & 7 != _COMMIT_TYPE:
            raise CorruptArtifact("it is not a git pack that starts with a commit")
        size_byte = header[12:]
        while size_byte >= b"\x80":
            size_byte = file.read(1)
        inflater, body = zlib.decompressobj(), b""
        try:
            while not inflater.eof and len(body) < _COMMIT_BYTES and (chunk := file.read(4096)):
                body += inflater.decompress(chunk)
        except zlib.error as error:
            raise CorruptArtifact(f"its commit cannot be read: {error}") from error
    return parse_commit(body, algorithm)


def parse_listing(output: bytes) -> dict[str, Leaf]:
    """Reads `ls-tree -r -z`."""
    listing = {}
    for record in paths.split(output):
        about, _, path = record.partition("\t")
        mode, _, object_id = about.split()
        listing[path] = Leaf(mode, object_id)
    return listing


def parse_edits(output: bytes) -> dict[str, Leaf | None]:
    """Reads `diff-tree -r -z --no-renames`."""
    fields = paths.split(output)
    edits: dict[str, Leaf | None] = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, object_id, status = about.split()
        edits[path] = None if status == "D" else Leaf(mode, object_id)
    return edits


def index_info(edits: Edits, algorithm: str) -> bytes:
    """Edits as `update-index -z --index-info` reads them, deletions first."""
    gone = Leaf("0", "0" * (64 if algorithm == "sha256" else 40))
    leaves = sorted((leaf or gone, path) for path, leaf in edits.items())
    return b"".join(os.fsencode(f"{leaf.mode} {leaf.id}\t{path}\0") for leaf, path in leaves)


def init_git_dir(git_dir: Path, algorithm: str, config: str, *, shallow: str | None, branch: str = "main") -> None:
    """What `git init` makes, without hooks. `config` goes on from the `[core]` section."""
    for folder in ("objects/pack", "objects/info", "refs/heads"):
        (git_dir / folder).mkdir(parents=True)
    if algorithm == "sha1":
        version = "[core]\nrepositoryFormatVersion = 0\n"
    else:
        version = f"[extensions]\nobjectFormat = {algorithm}\n[core]\nrepositoryFormatVersion = 1\n"
    (git_dir / "config").write_bytes((version + config).encode())
    (git_dir / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    if shallow:
        (git_dir / "shallow").write_text(shallow + "\n")
