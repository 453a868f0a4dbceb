"""Which entries make the same change, apart from tests, comments and layout."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache

from fusion_workspace.diffs import FileDiff, Hunk

# Each closing mark is optional, so that an unclosed one costs a single pass.
_STRING = r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"""
_OPERATOR = r"\+\+|--|\*\*|&&|\|\||<<|>>|[-+*/%&|^<>=!:]=|[-=]>|\S"
_PYTHON = rf"""(?s)#[^\n]*|\\\n|\n[ \t]*|\"\"\".*?(?:\"\"\"|\Z)|'''.*?(?:'''|\Z)|{_STRING}|\w+|//|{_OPERATOR}"""
_BRACES = rf"(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|`[^`]*`?|{_STRING}|\w+|{_OPERATOR}"
_BRACE_LANGUAGES = "c cc cjs cpp cs css dart go h hpp java js json jsx kt mjs php rs scala swift ts tsx"
_DOCUMENTS = ("adoc", "md", "rst", "txt")


def agreeing(changes: Mapping[str, Iterable[FileDiff]], tests: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Groups of two or more entries. Those that change nothing else agree on nothing."""
    if len(changes) < 2:
        return []
    tokens = lru_cache(maxsize=16)(_tokens)  # the base's side is the same for all entries
    groups: dict[frozenset[Hashable], list[str]] = {}
    for entry, files in changes.items():
        essence: set[Hashable] = set()
        for file in (file for file in files if file.path not in tests[entry]):
            kind = file.path.rpartition(".")[2].lower()
            if any(hunk.old_start > 1 for hunk in file.hunks):
                kind = ""  # a hunk may start inside a string, and code would then be taken for one
            sides = ((tokens(kind, _side(hunk, "+")), tokens(kind, _side(hunk, "-"))) for hunk in file.hunks)
            edits = tuple((old, new) for old, new in sides if old != new)
            if edits or file.modes or file.binary or file.source:
                essence.add((file.path, file.source, edits, *file.modes, file.blobs if file.binary else ""))
        groups.setdefault(frozenset(essence), []).append(entry)
    return [group for essence, group in groups.items() if essence and len(group) > 1]


def _side(hunk: Hunk, without: str) -> str:
    return "\n".join(line.text for line in hunk.lines if line.kind != without)


def _tokens(kind: str, text: str) -> tuple[str, ...]:
    if kind in ("py", "pyi"):
        return tuple(_python_tokens(text))
    if kind in _BRACE_LANGUAGES.split():
        return tuple(token for token in re.findall(_BRACES, text) if not token.startswith(("//", "/*")))
    if kind in _DOCUMENTS:
        return tuple(text.split())
    # Where the language is not known, indentation and spaces may matter.
    lines = (line.rstrip() for line in text.split("\n"))
    return tuple(line for line in lines if line and not line.lstrip().startswith("# "))


def _python_tokens(text: str) -> Iterator[str]:
    """Each statement with how deeply it is nested, however wide the indentation. Docstrings count as comments."""
    margins: list[int] = []
    for margin, statement in _python_statements(text):
        if len(statement) == 1 and statement[0][0] in "\"'":
            continue
        while margins and margins[-1] >= margin:
            margins.pop()
        margins.append(margin)
        yield f"\n{len(margins)}"
        yield from statement


def _python_statements(text: str) -> Iterator[tuple[int, list[str]]]:
    statement: list[str] = []
    margin = depth = 0
    for token in re.findall(_PYTHON, f"\n{text}\n"):
        if token[0] == "\n" and depth <= 0:
            if statement:
                yield margin, statement
            statement, margin, depth = [], len(token), 0
        elif token[0] not in "#\\\n":
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            statement.append(token)
    if statement:
        yield margin, statement
