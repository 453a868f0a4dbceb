"""Which file a JUnit case comes from."""

import pytest

from fusion_gate.reports.origins import Origins

FILES = {"test/a.js": "it('issue #24', f); it('adds up', f)", "test/b.js": "it('issue', f)"}


@pytest.mark.parametrize("case", ["sums::issue #24", "sums:::issue #24", "sums:::adds up", "sums::adds up #2"])
def test_a_title_is_found_although_it_looks_like_a_repeat_or_follows_a_colon(case):
    assert Origins(FILES, FILES.__getitem__).of(case) == {"test/a.js"}
