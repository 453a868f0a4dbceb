"""Which words the base already uses.

Reading a whole tree for every packet would be slow, so its distinct runs of letters and digits are kept beside the
cached base. They settle a single word, and rule out most phrases.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fusion_workspace.git.cache import CachedPack, make_once
from fusion_workspace.git.comparing.diffing import BINARY_PROBE
from fusion_workspace.git.objects import GITLINK
from fusion_workspace.git.paths import joined
from fusion_workspace.git.process import Git

_SPACED = bytes(byte if byte >= 0x80 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_RUNS_A_LINE = 50_000  # a file of data has millions, too many to hold at once


def occurring(git: Git, base: CachedPack, words: Iterable[str]) -> set[str]:
    """The words that occur in the base's paths or text, in any letter case."""
    folded = {word: _fold(os.fsencode(word)) for word in words if word}
    if not folded:
        return set()
    path = base.folder / "vocabulary"
    make_once(path, lambda draft: _write_vocabulary(git, base, draft))
    absent = {run for form in folded.values() for run in _runs(form)}
    with path.open("rb") as vocabulary:
        for line in vocabulary:
            absent = {run for run in absent if run not in line}
    likely = {word: form for word, form in folded.items() if absent.isdisjoint(_runs(form))}
    found = {word for word, form in likely.items() if _runs(form) == [form]}
    if phrases := likely.keys() - found:
        for text in map(_fold, _texts(git, base)):
            found |= {word for word in phrases if likely[word] in text}
            if not (phrases := phrases - found):
                break
    return found


def holds(git: Git, base: CachedPack, value: str) -> bool:
    """Whether exactly these characters occur."""
    needle = os.fsencode(value)
    return any(needle in text for text in _texts(git, base))


def _texts(git: Git, base: CachedPack) -> Iterator[bytes]:
    yield joined(base.listing)
    for pieces in git.in_pieces(dict.fromkeys(leaf.id for leaf in base.listing.values() if leaf.mode != GITLINK)):
        if b"\0" not in (first := next(pieces, b""))[:BINARY_PROBE]:
            yield first
            yield from pieces


def _write_vocabulary(git: Git, base: CachedPack, path: Path) -> None:
    runs: set[bytes] = set()
    with path.open("wb") as file:
        for text in _texts(git, base):
            runs.update(_runs(_fold(text)))
            if len(runs) > _RUNS_A_LINE:
                file.write(b" ".join(runs) + b"\n")
                runs.clear()
        file.write(b" ".join(runs))


def _fold(text: bytes) -> bytes:
    if text.isascii():
        return text.lower()
    return text.decode(errors="surrogateescape").lower().encode(errors="surrogateescape")


def _runs(text: bytes) -> list[bytes]:
    return text.translate(_SPACED).split()
