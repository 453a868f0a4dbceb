"""Path patterns, read as .gitignore reads them."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from pathspec import GitIgnoreSpec

from fusion_contracts.text import printable
from fusion_runtime.git.paths import shown

_LISTED = 5


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    return _matcher(tuple(patterns))


@lru_cache(maxsize=32)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Answers are remembered, because each job of a run asks about every path of the base."""
    spec = GitIgnoreSpec.from_lines(patterns)
    # pathspec's expressions stop at a line break, which a file's name may hold.
    return cache(lambda path: spec.match_file(path.replace("\n", "?")))


def some(names: Iterable[str]) -> str:
    """The first few paths or test names, for a sentence."""
    ordered = sorted(names)
    listed = ", ".join(printable(shown(name)) for name in ordered[:_LISTED])
    return listed if len(ordered) <= _LISTED else f"{listed} and {len(ordered) - _LISTED} more"
