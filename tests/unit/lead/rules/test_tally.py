import random
from collections import Counter
from itertools import permutations

import pytest

from fusion_contracts.log.ballots import Vote
from fusion_lead.rules.counting import draws, grafts, tally
from support.table import Table, cite, spec_for


def vote(ranking, unmet="", recommended=None, strengths=()):
    met = {entry: [] if entry in unmet else ["C1"] for entry in ranking}
    return Vote(met, list(ranking), "ship", recommended or ranking[0], strengths=list(strengths))


def count(*votes, seats=None, standing=None, sizes=None, draw=None, **options):
    votes = [vote(one) if isinstance(one, str) else one for one in votes]
    draw = draw or sorted(votes[0].ranking)
    return tally.count(
        dict(enumerate(votes)),
        seats=seats or len(votes),
        draw=draw,
        criteria=["C1"],
        standing=draw if standing is None else standing,
        sizes=dict.fromkeys(draw, 1) | (sizes or {}),
        **options,
    )


@pytest.mark.parametrize(("valid", "seats", "quorum"), [(1, 1, True), (1, 2, False), (2, 3, True), (2, 4, False)])
def test_a_quorum_is_more_than_half_of_the_seats(valid, seats, quorum):
    counted = count(*["ab"] * valid, seats=seats)
    assert (counted.quorum, counted.winner) == (quorum, "a" if quorum else None)


def test_half_of_the_verdicts_do_not_satisfy_a_criterion():
    assert count("ab", vote("ab", unmet="a")).eligible == ["b"]
    assert count("ab", "ab", vote("ab", unmet="a")).eligible == ["a", "b"]


def test_no_vote_makes_a_failed_gate_eligible():
    counted = count("ab", "ab", "ab", standing="b")
    assert (counted.eligible, counted.count, counted.agreement) == (["b"], "3-0", "unanimous")


def test_a_split_jury_keeps_its_dissent():
    counted = count("abc", "bac", "acb")
    assert (counted.winner, counted.count, counted.agreement, counted.dissent) == ("a", "2-1", "split", [1])


def test_an_abstention_is_not_unanimity():
    assert count("ab", "ab", seats=3).agreement == "split"


def test_head_to_head_majorities_beat_first_choices():
    counted = count("abc", "abc", "cba", "cba", "bac")
    assert (counted.winner, counted.count, counted.decided_by) == ("b", "1-2-2", "majorities")


@pytest.mark.parametrize(
    ("votes", "options", "winner", "decided_by"),
    [
        (["abc", "bca"], {}, "b", "majorities"),
        (["bacd", "acdb", "bacd", "acdb"], {}, "a", "majorities"),
        (["abc"] * 3 + ["bca", "cab"] * 2, {"draw": "cba", "sizes": {"a": 9}}, "a", "summed rank"),
        (["ab", "ba"], {"control": "b", "sizes": {"b": 9}}, "b", "control"),
        (["ab", "ba"], {"sizes": {"a": 9}}, "b", "smaller diff"),
        (["abc", "bca", "cab"], {"draw": "cab"}, "c", "draw"),
    ],
)
def test_ties_are_broken_in_order(votes, options, winner, decided_by):
    counted = count(*votes, **options)
    assert (counted.winner, counted.decided_by) == (winner, decided_by)
    assert (counted.agreement == "tie-break") == (decided_by != "majorities")


def test_the_order_of_the_judges_seats_never_decides():
    draw = random.Random(1)
    for _ in range(100):
        votes = [vote(draw.sample("abcd", 4), unmet=draw.sample("abcd", 1)) for _ in range(4)]
        assert len({(*count(*order).eligible, count(*order).count) for order in permutations(votes)}) == 1


def test_the_salvage_base_is_the_most_recommended_and_then_the_best_ranked():
    recommending = [vote("ab", "ab", recommended=entry) for entry in "bba"]
    assert count(*recommending, salvage=True).salvage == "b"
    assert count(vote("bca", "abc", "a"), vote("bca", "abc", "c"), salvage=True).salvage == "c"


def test_grafts_merge_by_hunk_keep_each_judges_words_and_leave_out_the_winner():
    votes = {
        0: vote("abc", strengths=[cite("a"), cite("c", text="guards", line=7)]),
        1: vote("abc", strengths=[cite("c", text="checks", line=5)]),
        2: vote("bac", strengths=[cite("b", text="a dissenter's"), cite("c", hunk=1, text="another hunk")]),
    }
    found = [(one.id, one.entry, one.line, [quote.text for quote in one.quotes]) for one in grafts.cited(votes, "a")]
    assert found == [
        ("G1", "c", 5, ["guards", "checks"]),
        ("G2", "b", 1, ["a dissenter's"]),
        ("G3", "c", 1, ["another hunk"]),
    ]


def chi_square(counts, cells):
    expected = sum(counts.values()) / cells
    return sum((seen - expected) ** 2 / expected for seen in [*counts.values(), *[0] * (cells - len(counts))])


# The 99.9th percentile of chi-square, by degrees of freedom.
BOUND = {2: 13.82, 5: 20.52, 35: 66.62}
SECRETS = [random.Random(seed).randbytes(32) for seed in range(1000)]


def lettered(secret, round, seat):
    return "".join(draws.labels(secret, "xyz", round, seat).values())


@pytest.mark.parametrize("seat", [0, 1, 2])
def test_letters_are_uniform(seat):
    assert chi_square(Counter(lettered(secret, 0, seat) for secret in SECRETS), 6) < BOUND[5]


@pytest.mark.parametrize("other", [(0, 1), (0, 2), (1, 0)], ids=["judge 2", "judge 3", "next pass"])
def test_letters_are_independent_between_judges_and_passes(other):
    pairs = Counter((lettered(secret, 0, 0), lettered(secret, *other)) for secret in SECRETS)
    assert chi_square(pairs, 36) < BOUND[35]


def test_a_jury_that_always_prefers_the_first_letter_favours_no_seat():
    class Lazy(Table):
        def ranking(self, turn, seat):
            return list(turn.labels[seat].values())

    wins = Counter()
    for secret in SECRETS:
        table = Lazy(spec_for("abc"), secret)
        table.play()
        wins[table.selected] += 1
    assert set(wins) == set("abc")
    assert chi_square(wins, 3) < BOUND[2]


def test_letters_go_on_past_z():
    assert [draws.letter(index) for index in (0, 25, 26, 27, 701, 702)] == ["A", "Z", "AA", "AB", "ZZ", "AAA"]
