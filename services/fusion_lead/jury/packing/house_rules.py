"""The base's instructions to coding agents. Every author could read them, so a jury does too."""

import posixpath
import re
from collections.abc import Collection

from fusion_lead.blinding.entries import BlindReader
from fusion_workspace.git.paths import folders_of
from fusion_workspace.project.house_rules import SHORT, gather, outline, sections

MOST_BYTES = 16_000
_OFFERED_BYTES = 1_500  # of a long file, for a judge that can read the rest
_READ_CHARS = 8 * MOST_BYTES
_GENERAL = re.compile(r"(?i)#[^\n]*(style|convention|guideline|rule|standard|principle|must|never|avoid)")


def read(reader: BlindReader, paths: Collection[str], room: int, *, offered: bool = False) -> dict[str, str]:
    """The rules at the top and in the folders above these paths, blinded, in about that many bytes.

    They are `offered` if the judges have inquiries.
    """
    texts = gather(folders_of(paths), reader.base.paths, reader.base.text)
    room, shown = min(room, MOST_BYTES), {}
    for left, path in zip(range(len(texts), 0, -1), sorted(texts, key=lambda path: len(texts[path])), strict=True):
        # Cut after blinding, which would not know half of a name.
        text, share = reader.blinder.code(texts[path][:_READ_CHARS], path), room // left
        if len(text) > SHORT or len(text.encode()) > share:
            text = _cut(text, paths, min(share, _OFFERED_BYTES if offered else 2 * SHORT), offered=offered)
        shown[path] = text
        room = max(0, room - len(text.encode()))
    return {path: shown[path] for path in texts}


def _cut(text: str, paths: Collection[str], room: int, *, offered: bool) -> str:
    """The sections that name a changed file, then those on how to write code, and the headings of the others."""
    parts = sections(text)
    names = {posixpath.basename(path) for path in paths} - {"", "__init__.py"}
    folders = {f"{folder}/" for folder in folders_of(paths) if folder}

    def bearing(at: int) -> tuple[bool, bool, bool]:
        part = parts[at]
        return any(name in part for name in names), bool(_GENERAL.match(part)), any(it in part for it in folders)

    wanted = sorted(range(len(parts)), key=bearing, reverse=True)
    if offered:
        wanted = [at for at in wanted if any(bearing(at))]
    kept, left = {}, room
    for at in wanted:
        size = len(parts[at].encode())
        if size <= left:
            kept[at] = parts[at]
            left -= size
        elif not kept:
            kept[at], left = parts[at].encode()[:left].decode(errors="ignore") + "…\n", 0
    if list(map(kept.get, range(len(parts)))) == parts:
        return text
    note = "[The rest is cut; an inquiry can read it.]" if offered else "[The rest is cut.]"
    if headings := outline(part for at, part in enumerate(parts) if at not in kept):
        note += f" Its sections: {headings}"
    return "".join(kept[at] for at in sorted(kept)) + f"\n{note}\n"
