"""When several judges have said the same thing. It is a guess from their words, so no one's words are dropped."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from fusion_contracts.log.ballots import Citation, Vote

Said = list[tuple[int, Citation]]
"""Citations that stand as one, each with its judge's seat."""

_SHARE = 0.25  # of the words in either text
_WORDS = 3  # so that "handles Min" is not "handles Max"
_NEAR = 10  # lines, where there is no hunk to go by
_COMMON = "a an and are as at be but by entry for has in is it its of on or so that the this to which with"


def findings(votes: Mapping[int, Vote], *, merge: bool = True) -> list[Said]:
    """A jury's findings. Those that say the same of one place in one entry stand together."""
    each = [[(seat, finding)] for seat, vote in sorted(votes.items()) for finding in vote.findings]
    return joined(each, _same_place) if merge else each


def joined(groups: Sequence[Said], comparable: Callable[[Citation, Citation], bool]) -> list[Said]:
    """Each group, added to the earlier one that is most like it. What one judge cited apart stays apart."""

    def between(first: Said, second: Said) -> float:
        if {seat for seat, _ in first} & {seat for seat, _ in second}:
            return 0
        pairs = ((one.text, other.text) for _, one in first for _, other in second if comparable(one, other))
        return max((_likeness(*pair) for pair in pairs), default=0)

    kept: list[Said] = []
    for group in groups:
        likeness = [between(earlier, group) for earlier in kept]
        if (best := max(likeness, default=0)) >= _SHARE:
            kept[likeness.index(best)] += group
        else:
            kept.append([*group])
    return kept


def _same_place(one: Citation, other: Citation) -> bool:
    if (one.entry, one.path) != (other.entry, other.path):
        return False
    if one.line is None or other.line is None:
        return True
    if one.hunk is None or other.hunk is None:
        return abs(one.line - other.line) <= _NEAR
    return one.hunk == other.hunk


def _likeness(one: str, other: str) -> float:
    first, second = _words(one), _words(other)
    if one == other or (first and first == second):
        return 1
    shared = len(first & second)
    return shared / len(first | second) if shared >= _WORDS else 0


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    """Mentions are left out: the same idea may be cited in two entries."""
    return frozenset(re.findall(r"\w+", re.sub("⟦[^⟧]*⟧", " ", text).lower())).difference(_COMMON.split())
