"""A diff with its moved files shown as moved. Stored diffs have each as one file deleted and another added."""

import hashlib
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from fusion_workspace import diffs
from fusion_workspace.git.process import Git, clean_environment

_WHOLE = re.compile(rb"(diff --git .*)\n(deleted|new) file mode (100\d+)\nindex (\w+)\.\.(\w+)\n")
_MOVED = re.compile(rb"(?m)^rename from old/(\d+)/.*\nrename to new/(\d+)/")
_LINE = re.compile(rb"(?m)^[+-]")
_MOST_BYTES, _MOST_FILES = 64 << 20, 4000
_DIFF = ("diff", "--no-index", "--text", "--find-renames", "-l1000", "--diff-filter=R", "old", "new")


class _Side(Struct, frozen=True):
    """A plain file that is added or deleted whole."""

    path: str
    is_new: bool
    mode: str
    blob: bytes
    hunk: bytes  # empty if it is binary, or has no content

    def content(self) -> bytes:
        if not self.hunk:
            return self.blob  # so that a binary file is paired with its exact copy alone
        return _LINE.sub(b"", self.hunk.partition(b"\n")[2].partition(b"\n\\ No newline")[0])


def with_moves(diff: bytes) -> bytes:
    """The same change, in which a file that git takes for moved has a rename's header and only its edits."""
    if len(diff) > _MOST_BYTES or b"\ndeleted file mode 100" not in diff or b"\nnew file mode 100" not in diff:
        return diff
    parts = diffs.parts_of(diff)
    sides = {at: side for at, part in enumerate(parts) if (side := _side(part))}
    if len(sides) > _MOST_FILES:
        return diff
    for old, new, hunks in _pairs(sides):
        before, after = sides[old], sides[new]
        # Text that becomes code has never been read as code.
        if diffs.is_source(after.path) and not diffs.is_source(before.path):
            continue
        if before.blob == after.blob or (before.hunk and after.hunk):
            parts[old], parts[new] = b"", _moved(before, after, hunks)
    return b"".join(parts)


def _side(part: bytes) -> _Side | None:
    if not (header := _WHOLE.match(part)):
        return None
    is_new = header[2] == b"new"
    path = diffs.unquote(diffs.decode(diffs.new_name(header[1]))).removeprefix("b/")
    hunk = part.partition(b"\n@@")[2]
    if not hunk and b"\nBinary files " not in part:
        return None  # any two empty files are alike
    return _Side(path, is_new, header[3].decode(), header[5 if is_new else 4], hunk)


def _pairs(sides: dict[int, _Side]) -> list[tuple[int, int, bytes]]:
    """The positions of a deleted and an added file, and the hunks between them."""
    with TemporaryDirectory(prefix="fusion-moves-") as scratch:
        for folder in ("old", "new"):
            Path(scratch, folder).mkdir()
        for at, side in sides.items():
            (place := Path(scratch, "new" if side.is_new else "old", str(at))).mkdir()
            # Among equals git prefers a file of the same name, but an entry's names never reach the disk.
            (place / hashlib.sha256(side.path.rpartition("/")[2].encode()).hexdigest()).write_bytes(side.content())
        git = Git(Path(scratch), clean_environment()).using(GIT_CEILING_DIRECTORIES=Path(scratch).parent)
        output = git.run(*_DIFF, ok=(0, 1))
    divided = (part.partition(b"\n@@") for part in diffs.parts_of(output))
    found = ((_MOVED.search(head), mark + rest) for head, mark, rest in divided)
    return [(int(names[1]), int(names[2]), hunks) for names, hunks in found if names]


def _moved(old: _Side, new: _Side, hunks: bytes) -> bytes:
    """The moved file's part. It lacks `---` and `+++`, which `diffs.parse` does not read."""
    modes = [f"old mode {old.mode}", f"new mode {new.mode}"] if old.mode != new.mode else []
    header = diffs.render([diffs.FileDiff(new.path, modes=modes, source=old.path)])
    return header.encode() + hunks.removeprefix(b"\n")
