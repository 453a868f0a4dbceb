"""How entries share the room in a packet or a brief. A large one is cut or left out, never at a small one's cost."""

from collections.abc import Callable, Collection, Mapping, Sequence

from fusion_lead.fitting.fits import DEEPER_FITS, FITS, Fit

Size = Callable[[str, Fit], int]

_WHOLE_DIFF = FITS[1]  # the least that shows a diff as it would be shown alone


def allot(
    fits: Mapping[str, Sequence[Fit]],
    size: Size,
    room: int,
    *,
    kept: Collection[str] = (),
    last: Collection[str] = (),
    shareless: Collection[str] = (),
) -> dict[str, Fit]:
    """A fit for each entry that there is room for, from those that it can take.

    `kept` entries come first, then those within an equal share, then the smallest. `last` ones wait for the others.
    `shareless` ones are not promised a share.
    """
    possible = [entry for entry in fits if fits[entry]]
    if all(FITS[0] in fits[entry] for entry in possible) and sum(size(entry, FITS[0]) for entry in possible) <= room:
        return dict.fromkeys(possible, FITS[0])
    share = room // max(1, len(fits.keys() - shareless))
    small = {entry for entry in possible if _WHOLE_DIFF in fits[entry] and size(entry, _WHOLE_DIFF) <= share}
    small -= set(shareless)
    least = {
        entry: _WHOLE_DIFF if entry in small else min(fits[entry], key=lambda fit: size(entry, fit))
        for entry in possible
    }
    chosen: dict[str, Fit] = {}
    for entry in sorted(possible, key=lambda it: (it not in kept, it not in small, it in last, size(it, least[it]))):
        if size(entry, least[entry]) <= room:
            chosen[entry] = least[entry]
            room -= size(entry, least[entry])
    # What is left goes round a step at a time, so that no entry's logs crowd out another's lines.
    steps = (*FITS, *DEEPER_FITS)
    for fit in reversed(steps):
        waiting = (entry for entry in chosen if fit in fits[entry] and steps.index(chosen[entry]) > steps.index(fit))
        for more, entry in sorted((size(entry, fit) - size(entry, chosen[entry]), entry) for entry in waiting):
            if more <= room:
                chosen[entry], room = fit, room - more
    return chosen


def cuts_told(cuts: Mapping[str, Sequence[str]]) -> list[str]:
    """What was cut, given by whom it concerns. A cut that only some have says whose it is."""
    whose: dict[str, list[str]] = {}
    for name, own in cuts.items():
        for cut in own:
            whose.setdefault(cut, []).append(name)
    return [cut if len(names) == len(cuts) else f"{', '.join(names)}: {cut}" for cut, names in whose.items()]
