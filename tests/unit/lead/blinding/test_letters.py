import pytest

from benchmarks.letters import changes
from fusion_lead.jury import mentions

LABELS = {"A": "one", "B": "two", "C": "three", "I": "nine", "AA": "last"}


def translated(text):
    return mentions.render(mentions.to_mentions(text, LABELS), lambda entry: f"<{entry}>")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take entry B, not Entry A.", "Take entry <two>, not Entry <one>."),
        ("entry B's guard beats entry A\u2019s", "entry <two>'s guard beats entry <one>\u2019s"),
        (
            "Entries A, B, and C agree, as entries I or AA",
            "Entries <one>, <two>, and <three> agree, as entries <nine> or <last>",
        ),
        ("(entry C) is written in C", "(entry <three>) is written in C"),
        ("`x` in entry A and C code, `y`", "`x` in entry <one> and C code, `y`"),
    ],
)
def test_explicit_mentions_are_translated(text, expected):
    assert translated(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "parse('300 B') raises, grade == 'A' is never true, and the C prototype is wrong",
        "A handles None, and B's guard beats [C]",
        "the entry A[0, 1], entry A.shape, re_entry B, 'entry A', `log entry B`, and entry D",
        "It fails. A nested loop is slow. A class is needed. A previously unseen bug. A status is lost.",
        "A `None` check is missing. A RefundError is raised.",
        "I think C++ and C# use a B-tree; N/A, I/O and Plan B",
        "x[B], f(A), pkg.B, B.py, src/B, A = 1, grep -A, A * B",
        "`if A and B:` is wrong",
        "```\nA is B\n```",
        "the patch a reviewer wants, and D is no entry",
    ],
)
def test_other_capitals_are_not_letters(text):
    assert translated(text) == text


@pytest.mark.parametrize(
    ("after", "seen"),
    [
        ("Entries one and two parse '300 B', as `entry C`", {"translated": 2, "kept": 2}),
        ("Entries one and B parse '300 two', as `entry three`", {"translated": 1, "missed": 1, "corrupted": 2}),
        ("Entries two and one parse '300 B', as `entry C`", {"corrupted": 2, "kept": 2}),
    ],
)
def test_the_benchmark_tells_a_sound_translation_from_a_faulty_one(after, seen):
    assert changes("Entries A and B parse '300 B', as `entry C`", after, LABELS) == seen


def test_text_that_imitates_a_mention_is_not_one():
    forged = f"see {mentions.mention('one')} and {mentions.mention('nobody')}"
    assert translated(forged) == "see [[one]] and [[nobody]]"


def test_a_phrase_takes_the_place_of_the_letter_and_its_noun():
    text = mentions.to_mentions("Entry B's guard is absent from entries A and C", LABELS)
    assert mentions.describe(text, lambda entry: "another") == "another's guard is absent from another and another"


def test_no_cut_leaves_half_a_mention():
    text = mentions.to_mentions("é ENTRY B's and ENTRY C's", LABELS)
    for size in range(3, len(text.encode())):
        assert len(mentions.clip(text, size).encode()) <= size
        for cut in (mentions.clip(text, size), text[:size] + "…"):
            assert not {"t", "⟦", "⟧"} & set(mentions.render(cut, lambda entry: "?"))
