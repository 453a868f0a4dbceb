"""The wording of the criteria that pass 2 adds. No earlier letter is in it, and nothing marks the control."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.judging import PacketCriterion
from fusion_contracts.log.ballots import Citation, Graft
from fusion_contracts.text import one_line
from fusion_lead.jury import ballots, mentions
from fusion_lead.rules.counting import likeness, tally
from fusion_lead.rules.counting.causes import Cause, causes
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive

_FINDINGS_BYTES = 16_000
_GRAFT_BYTES = 4_000


def worded(
    run: Run, round_: Round, contract: Contract, blind: Callable[[str], str], archive: Archive
) -> list[PacketCriterion]:
    """The criteria of a round, with the texts that come from the contract and earlier verdicts."""
    texts = {criterion.id: criterion.text for criterion in contract.criteria}
    if any(not each.text and each.id not in texts for each in round_.criteria):
        texts["findings"] = _findings(run, round_, blind, archive)
        texts |= {graft.id: _graft(graft, blind) for graft in run.grafts}
    return [replace(each, text=each.text or texts[each.id]) for each in round_.criteria]


def _findings(run: Run, round_: Round, blind: Callable[[str], str], archive: Archive) -> str:
    """What caused this round, the latest first. Line numbers are left out: they count in other trees."""
    rows: list[str] = []
    told: list[Citation] = []
    for cause in reversed(causes(run, round_)):
        for said in likeness.findings(cause.round.votes, merge=run.policy.joins_like_citations):
            open_ones = [(seat, finding) for seat, finding in said if finding in cause.findings]
            if not all(_shown_before(finding, told) for _, finding in open_ones):
                rows.append(_finding(open_ones, blind))
        told += cause.findings
        if round_.purpose == "repair":
            rows += [f"- {name} was not met: {_unlettered(why, blind)}" for name, why in _reasons(cause, archive)]
    if not rows:
        return "An earlier review found no defect that is still to be resolved, so every entry satisfies this."
    opening = "These defects, found in earlier attempts at the task, are resolved in this entry or do not apply to it:"
    return "\n".join([opening, *_first(list(dict.fromkeys(rows)), _FINDINGS_BYTES)])


def _shown_before(finding: Citation, told: list[Citation]) -> bool:
    """Whether it was said of another entry or in another round, in like words and by the same probe."""
    return any(finding.probe and finding.probe == other.probe and _alike(finding, other) for other in told)


def _reasons(cause: Cause, archive: Archive) -> Iterator[tuple[str, str]]:
    """Why the entry failed each deciding criterion, where no finding and no other reason says the same."""
    round_, told, reasons = cause.round, cause.findings, ballots.reasons(cause.round, archive)
    for name in tally.unmet(round_.votes.values(), cause.entry, round_.deciding):
        for text in reasons.get((cause.entry, name), ()):
            reason = Citation(entry=cause.entry, path="", shown="", line=None, text=text)
            if not any(_alike(reason, other) for other in told):
                told.append(reason)
                yield name, text


def _alike(one: Citation, other: Citation) -> bool:
    return len(likeness.joined([[(0, one)], [(1, other)]], lambda *_: True)) == 1


def _finding(said: likeness.Said, blind: Callable[[str], str]) -> str:
    texts = list(dict.fromkeys(_unlettered(finding.text, blind) for _, finding in said))
    if len(said) == 1:
        return f"- {one_line(said[0][1].shown)}: {texts[0]}"
    words = " / ".join(mentions.clip(text, _GRAFT_BYTES // len(texts)) for text in texts)
    return f"- {one_line(said[0][1].shown)}: {words} ({len(said)} judges)"


def _graft(graft: Graft, blind: Callable[[str], str]) -> str:
    said = list(dict.fromkeys(_unlettered(quote.text, blind) for quote in graft.quotes))
    opening = f"This entry has, in some form, what an earlier attempt did well in {one_line(graft.shown)}:"
    return "\n".join([opening, *(f"- {mentions.clip(text, _GRAFT_BYTES // len(said))}" for text in said)])


def _unlettered(text: str, blind: Callable[[str], str]) -> str:
    return blind(one_line(mentions.describe(text, lambda entry: "an earlier attempt")))


def _first(lines: list[str], size: int) -> Iterable[str]:
    for at, line in enumerate(lines):
        size -= len(line.encode())
        if size < 0:
            return [*lines[:at], f"({len(lines) - at} more are left out for their length.)"]
    return lines
