"""How much of an entry a brief shows: less than a packet does, since an integrator has a checkout."""

from msgspec.structs import replace

from fusion_contracts.log.ballots import Graft
from fusion_contracts.text import clip
from fusion_lead.blinding.entries import BlindEntry
from fusion_lead.fitting import hunks
from fusion_lead.fitting.fits import Fit
from fusion_workspace import diffs
from fusion_workspace.diffs import FileDiff, Hunk

_OWN_LOGS, _OTHER_LOGS = (Fit(passed_log=0, failed_log=chars - len("…")) for chars in (8_000, 500))
_CONTEXT = 10
_BEFORE, _AFTER = 20, 60  # lines of a long hunk, around the one that a graft cites
_SOURCE_CHARS = 4_000
_WIDTH = 300


def abridged(exhibit: BlindEntry, *, own: bool) -> BlindEntry:
    """Every changed line with plain context, and only the logs of checks that failed."""
    files = [hunks.narrowed(file, hunks.PLAIN) for file in exhibit.files]
    return replace(exhibit, files=files, gate=(_OWN_LOGS if own else _OTHER_LOGS).gate(exhibit.gate))


def source_of(graft: Graft, files: list[FileDiff]) -> str:
    """The hunk that a graft cites, or the part of it around the cited line. For a whole file, its first hunk."""
    parts = [
        (file, hunk) for file in files if file.path == graft.shown for hunk in hunks.narrowed(file, _CONTEXT).hunks
    ]
    places = (
        (abs(number - graft.line) if graft.line else line.kind == " ", part, at)
        for part, (_, hunk) in enumerate(parts)
        for at, line in enumerate(hunk.lines)
        if (number := line.number(graft.side) if graft.line else 0) is not None
    )
    if not (nearest := min(places, default=None)):
        return ""
    _, part, at = nearest
    file, hunk = parts[part]
    return diffs.render([replace(file, hunks=[_around(hunk, at)])])


def _around(hunk: Hunk, at: int) -> Hunk:
    start, end = max(0, at - _BEFORE), min(len(hunk.lines), at + _AFTER + 1)
    while sum(min(len(line.text), _WIDTH) + 2 for line in hunk.lines[start:end]) > _SOURCE_CHARS:
        start, end = (start + 1, end) if (at - start) * _AFTER > (end - 1 - at) * _BEFORE else (start, end - 1)
    (part,) = hunk.only(set(range(start, end)))
    return replace(part, lines=[line._replace(text=clip(line.text, _WIDTH)) for line in part.lines])
