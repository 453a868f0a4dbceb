"""A repository's instructions to coding agents, which every agent and every judge is given."""

import posixpath
import re
from collections.abc import Callable, Container, Iterable
from itertools import pairwise

from fusion_contracts.text import clip

NAMES = ("AGENTS.md", "CLAUDE.md")
SHORT = 4_000
"""A file of rules with no more characters than this is always given whole."""
_FILES = 8
_FILES_READ = 32  # with those that they import
_IMPORT = re.compile(r"(?m)^@(\S+)[ \t\r]*$\n?|\A(\S+)\s*\Z")
_MENTION = re.compile(r"(?s)```.*?```|`[^`\n]*`|(?<!\S)@(\S+)")  # one in code is no import
_HEADING = re.compile(r"(?ms)^```.*?^```|^(#{1,6} [^\n]*)")  # nor is one in code a heading
_OUTLINE_CHARS = 600


def chosen(folders: Iterable[str], paths: Container[str]) -> list[str]:
    """The files of rules at the top, in `.claude` and in these folders: the outermost, if there are many."""
    ordered = sorted({"", ".claude", *folders}, key=outermost)
    return [path for folder in ordered for name in NAMES if (path := posixpath.join(folder, name)) in paths][:_FILES]


def gather(folders: Iterable[str], paths: Container[str], read: Callable[[str], str | None]) -> dict[str, str]:
    """The texts of the chosen files, by path, outermost first. None is told twice."""
    seen: set[str] = set()

    def with_imports(path: str) -> str:
        """A file's text, with the repository's files in place of its `@path` lines, or of a link's target.

        Those that a sentence mentions as `@path` follow it.
        """
        if path in seen:
            return ""
        seen.add(path)

        def place(name: str) -> str:
            return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))

        def imported(line: re.Match[str]) -> str:
            target = place(line[1] or line[2])
            known = target in paths and len(seen) < _FILES_READ
            return with_imports(target).removesuffix("\n") + "\n" if known else line[0]

        own = (read(path) or "").removeprefix("\ufeff")
        text = _IMPORT.sub(imported, own)
        for name in (found.rstrip(".,;:!?)") for found in _MENTION.findall(own) if found):
            more = with_imports(place(name)) if place(name) in paths and len(seen) < _FILES_READ else ""
            if more and "\0" not in more:
                text += f"\n{name}:\n\n{more}"
        return text

    texts: dict[str, str] = {}
    for path in chosen(folders, paths):
        text = with_imports(path)
        if text.strip() and text not in texts.values():
            texts[path] = text
    return texts


def sections(text: str) -> list[str]:
    """The text, divided before each heading."""
    starts = sorted({0, *(found.start() for found in _HEADING.finditer(text) if found[1]), len(text)})
    return [text[start:end] for start, end in pairwise(starts)]


def outline(parts: Iterable[str]) -> str:
    """The headings of these sections, on one line."""
    headings = (part.partition("\n")[0].strip("# \r") for part in parts if part.startswith("#"))
    return clip("; ".join(headings), _OUTLINE_CHARS)


def outermost(path: str) -> tuple[int, str]:
    return path.count("/"), path
