"""What is kept of a probe's long output."""

import pytest

from fusion_contracts.artifacts.inquiries import MIDDLE_CUT, ProbeAnswer, ProbeOutput
from fusion_lead.jury.inquiries.probes import OUTPUT_SIZES, shortened

TABLE = "".join(f"case {number}: fine\n" for number in range(900))


def cut(base, *others, chars=1000):
    outputs = [ProbeOutput([label], True, 0, text) for label, text in zip("AB", others, strict=False)]
    answer = shortened(ProbeAnswer("P1", "try", {}, ProbeOutput([], True, 0, base), outputs), chars)
    return [one.output for one in (answer.base, *answer.outputs)]


@pytest.mark.parametrize("chars", OUTPUT_SIZES)
def test_where_the_base_crashes_the_line_on_which_entries_differ_is_kept(chars):
    base, one, two = cut("ImportError\n", TABLE, TABLE.replace("450: fine", "450: wrong"), chars=chars)
    assert base == "ImportError\n"
    assert "case 450: fine\n" in one and "case 450: wrong\n" in two
    assert "cut: may differ" in one and "no difference" not in one
    assert max(len(one), len(two)) <= chars


def test_one_long_line_is_cut_around_its_difference():
    _, entry = cut("a" * 5000 + "right" + "b" * 5000, "a" * 5000 + "wrong" + "b" * 5000)
    assert "awrongb" in entry and len(entry) <= 1000


def test_what_the_gate_has_cut_is_never_said_to_be_the_same():
    text = TABLE + MIDDLE_CUT + TABLE
    assert all(MIDDLE_CUT.strip() in output for output in cut(text, text))
