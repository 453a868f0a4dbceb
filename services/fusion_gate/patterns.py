"""Path patterns, read as .gitignore reads them."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

from pathspec import GitIgnoreSpec

from fusion_contracts.settings.gate import EXPECTED_OUTPUTS
from fusion_contracts.text import printable
from fusion_workspace.diffs import is_source
from fusion_workspace.git.paths import shown

_LISTED = 5
_compiled = lru_cache(maxsize=1024)(GitIgnoreSpec.from_lines)


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    return _matcher(tuple(patterns))


@lru_cache(maxsize=32)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """A test of a path. Answers are remembered, because each job of a run asks about every path of the base."""
    needs = [(pattern, _needed_text(pattern)) for pattern in patterns]

    @cache
    def matches(path: str) -> bool:
        path = path.replace("\n", "?")  # pathspec's expressions stop at a line break, which a file's name may hold
        possible = tuple(pattern for pattern, text in needs if text in path)
        return _compiled(possible).match_file(path)

    return matches


def _needed_text(pattern: str) -> str:
    """A text that every matching path holds. It spares compiling and trying the hundred defaults."""
    if "[" in pattern or "\\" in pattern:
        return ""
    return max(re.split(r"[*?/!\s]", pattern), key=len)


def tests_matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A matcher for `gate.tests`, in which the patterns for expected outputs take no source file."""
    anything, code = matcher(patterns), matcher(pattern for pattern in patterns if pattern not in EXPECTED_OUTPUTS)
    return lambda path: code(path) if is_source(path) else anything(path)


def some(names: Iterable[str]) -> str:
    """The first few paths or test names, for a sentence."""
    ordered = sorted(names)
    listed = ", ".join(printable(shown(name)) for name in ordered[:_LISTED])
    return listed if len(ordered) <= _LISTED else f"{listed} and {len(ordered) - _LISTED} more"
