from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from fusion_gate.patterns import matcher

NAMES = st.sampled_from(["a", "ab", "b.py", "a b", "!a"])
PIECES = NAMES | st.sampled_from(["*", "**", "*.py", "a?", "[ab]", "a*", "\\!a", "a "])
PATTERNS = st.tuples(
    st.sampled_from(["", "!", "/"]), st.lists(PIECES, min_size=1, max_size=3), st.sampled_from(["", "/"])
)


@given(st.lists(PATTERNS, max_size=5), st.lists(st.lists(NAMES, min_size=1, max_size=4), min_size=5))
def test_leaving_out_patterns_that_cannot_match_changes_no_answer(parts, paths):
    patterns = [start + "/".join(pieces) + end for start, pieces, end in parts]
    whole = GitIgnoreSpec.from_lines(patterns)
    for path in map("/".join, paths):
        assert matcher(patterns)(path) == whole.match_file(path)
