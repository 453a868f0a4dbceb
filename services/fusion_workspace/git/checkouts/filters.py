"""Clean filters. Fusion does LFS's work itself; any other can run only in the person's clone.

The content of an LFS file that an entry wrote lies in the entry's pack, as a blob that no tree names.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from fusion_contracts.text import clip
from fusion_workspace.git import objects
from fusion_workspace.git.objects import EXECUTABLE, FILE, Edits, Leaf
from fusion_workspace.git.paths import joined, shown, split
from fusion_workspace.git.process import Database, Git

POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d+)\n")
POINTER_BYTES = range(120, 160)


def files_in(edits: Edits) -> dict[str, Leaf]:
    """What a filter would be given: no link, and nothing that is deleted."""
    return {path: leaf for path, leaf in edits.items() if leaf and leaf.mode in (FILE, EXECUTABLE)}


def of_paths(git: Git, paths: Iterable[str]) -> dict[str, str]:
    """The filter of each path that has one, by the attributes in git's index."""
    fields = split(git.run("check-attr", "--cached", "-z", "--stdin", "filter", stdin=joined(paths)))
    named = zip(fields[::3], fields[2::3], strict=True)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}


def listed(filtered: Mapping[str, str]) -> str:
    return clip(", ".join(f"{shown(path)} (filter `{shown(name)}`)" for path, name in filtered.items()), 500)


def warnings(filtered: Mapping[str, str]) -> list[str]:
    doubt = f"It writes {listed(filtered)}. Fusion cannot run that filter, and `fusion ship` refuses unfiltered files."
    return [doubt] if filtered else []


def to_pointers(database: Database, contents: Collection[str]) -> dict[str, str]:
    """A pointer's blob for each of these, as `git lfs clean` makes it. It leaves pointers and empty files alone."""
    pointers = {}
    for blob, pieces in zip(contents, database.git.in_pieces(contents), strict=True):
        first = next(pieces, b"")
        digest, size = hashlib.sha256(first), len(first)
        for piece in pieces:
            digest.update(piece)
            size += len(piece)
        if size and not POINTER.fullmatch(first):
            text = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest.hexdigest()}\nsize {size}\n"
            pointers[blob] = objects.write_loose(database.folder, "blob", text.encode(), database.algorithm)
    return pointers


def carried(git: Git, index: Path) -> dict[str, str]:
    """The blob of each LFS file's content in the pack with this index, by its pointer's blob."""
    ids = [line.split()[1] for line in git.line("show-index", stdin=index.read_bytes()).splitlines()]
    sizes = dict(zip(ids, git.sizes(ids), strict=True))
    small = [blob for blob in ids if sizes[blob] in POINTER_BYTES]
    found = ((blob, POINTER.fullmatch(text)) for blob, text in zip(small, git.blobs(small), strict=True))
    pointers = {(pointer[1].decode(), int(pointer[2])): blob for blob, pointer in found if pointer}
    wanted = {size for _, size in pointers}
    likely, contents = [blob for blob in ids if sizes[blob] in wanted], {}
    for blob, pieces in zip(likely, git.in_pieces(likely), strict=True):
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        if pointer := pointers.get((digest.hexdigest(), sizes[blob])):
            contents[pointer] = blob
    return contents
