"""From votes to a winner. Nothing here knows an author, and the order of seats decides nothing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Literal

from fusion_contracts.log.ballots import Tally, Vote, majority

_TESTS: tuple[Literal["majorities", "summed rank", "control", "smaller diff", "draw"], ...]
_TESTS = ("majorities", "summed rank", "control", "smaller diff", "draw")


def support(votes: Collection[Vote], entry: str, criterion: str) -> int:
    return sum(criterion in vote.met[entry] for vote in votes)


def unmet(votes: Collection[Vote], entry: str, criteria: Sequence[str]) -> list[str]:
    """The criteria that no more than half of the votes find satisfied."""
    return [criterion for criterion in criteria if not majority(support(votes, entry, criterion), len(votes))]


def shown_high(votes: Collection[Vote], entry: str) -> bool:
    """Whether more than half of the votes cite a `high` finding on the entry that a probe has shown."""

    def cites(vote: Vote) -> bool:
        return any(one.entry == entry and one.severity == "high" and one.probe for one in vote.findings)

    return majority(sum(map(cites, votes)), len(votes))


def count(
    votes: Mapping[int, Vote],
    *,
    seats: int,
    draw: Sequence[str],
    criteria: Sequence[str],
    standing: Collection[str],
    sizes: Mapping[str, int],
    control: str | None = None,
    salvage: bool = False,
    must_beat_control: bool = False,
) -> Tally:
    """The tally. `draw` is every entry before the jury, in a random order; `standing` those that nothing bars."""
    if not majority(len(votes), seats):
        return Tally(seats=seats, valid=len(votes), quorum=False)
    cast = list(votes.values())
    eligible = [entry for entry in draw if entry in standing and not unmet(cast, entry, criteria)]
    if not eligible:
        base = _salvage_base(cast, draw, sizes) if salvage else None
        return Tally(seats=seats, valid=len(votes), quorum=True, salvage=base, draw=list(draw))

    places = _places(cast, eligible)
    points = _head_to_head(places)
    # The control goes before the smaller diff: a final that only ties with it has not beaten it.
    merit = {
        entry: (-points[entry], sum(places[entry]), entry != control, sizes[entry], drawn)
        for drawn, entry in enumerate(eligible)
    }
    winner, *others = sorted(eligible, key=merit.__getitem__)
    gaps = zip(_TESTS, merit[winner], merit[others[0]], strict=True) if others else ()
    decided_by = next((test for test, ours, theirs in gaps if ours != theirs), _TESTS[0])
    if must_beat_control and control in places:
        # Majorities can run in a circle, so the entry with most of them may still lose to the control.
        order = sorted([winner, *others], key=lambda entry: (not _beats(places, entry, control), entry != control))
        decided_by = decided_by if order[0] == winner else "control"
        winner, *others = order

    firsts = {entry: places[entry].count(0) for entry in eligible}
    rest = sorted((firsts[entry] for entry in others if firsts[entry]), reverse=True) or [0]
    agreement: Literal["unanimous", "split"] = "unanimous" if firsts[winner] == seats else "split"
    return Tally(
        seats=seats,
        valid=len(votes),
        quorum=True,
        eligible=[winner, *others],
        count="-".join(map(str, [firsts[winner], *rest])),
        agreement=agreement if decided_by == "majorities" else "tie-break",
        decided_by=decided_by,
        draw=list(draw),
        dissent=sorted(seat for seat, place in zip(votes, places[winner], strict=True) if place),
    )


def _places(votes: Sequence[Vote], entries: Sequence[str]) -> dict[str, list[int]]:
    """Each entry's place in each vote, from 0, among these entries alone."""
    places: dict[str, list[int]] = {entry: [] for entry in entries}
    for vote in votes:
        for place, entry in enumerate(entry for entry in vote.ranking if entry in places):
            places[entry].append(place)
    return places


def _beats(places: Mapping[str, Sequence[int]], entry: str, rival: str) -> bool:
    above = [ours < theirs for ours, theirs in zip(places[entry], places[rival], strict=True)]
    return majority(sum(above), len(above))


def _head_to_head(places: Mapping[str, Sequence[int]]) -> Counter[str]:
    """Two points for a majority over a rival, and one for a tie."""
    points = Counter[str]()
    for one, other in combinations(places, 2):
        lead = sum(1 if ours < theirs else -1 for ours, theirs in zip(places[one], places[other], strict=True))
        won = 2 if lead > 0 else 0 if lead < 0 else 1
        points[one] += won
        points[other] += 2 - won
    return points


def _salvage_base(votes: Sequence[Vote], draw: Sequence[str], sizes: Mapping[str, int]) -> str:
    recommended = Counter(vote.recommended for vote in votes)
    places = _places(votes, draw)
    return min(draw, key=lambda entry: (-recommended[entry], sum(places[entry]), sizes[entry]))
