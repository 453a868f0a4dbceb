"""The wording of the criteria that pass 2 adds. No letter of pass 1 is in it, and nothing marks the control."""

from collections.abc import Callable, Iterable

from msgspec import structs

from fusion_contracts.ballots import Citation, Graft
from fusion_contracts.contract import Contract, Criterion
from fusion_contracts.judging import PacketCriterion
from fusion_contracts.names import Stage
from fusion_contracts.text import one_line
from fusion_lead.jury import mentions
from fusion_lead.rules import criteria, likeness
from fusion_lead.rules.state import Run

_FINDINGS_BYTES = 16_000
_GRAFT_BYTES = 4_000


def asked(run: Run, stage: Stage, contract: Contract, blind: Callable[[str], str]) -> list[Criterion]:
    """What a new round at that stage would be asked."""
    return [Criterion(each.id, each.text) for each in worded(run, criteria.for_stage(run, stage), contract, blind)]


def worded(
    run: Run, recorded: list[PacketCriterion], contract: Contract, blind: Callable[[str], str]
) -> list[PacketCriterion]:
    """A round's criteria, with the texts that come from the contract and from pass 1."""
    texts = {criterion.id: criterion.text for criterion in contract.criteria}
    if any(each.id not in texts for each in recorded):
        texts |= {"findings": _findings(run, blind)} | {graft.id: _graft(graft, blind) for graft in run.grafts}
    return [structs.replace(each, text=each.text or texts[each.id]) for each in recorded]


def findings_first_on(run: Run, entry: str | None) -> list[Citation]:
    """Pass 1's findings, those on that entry before the others."""
    found = [finding for _, vote in sorted(run.first_jury.votes.items()) for finding in vote.findings]
    return sorted(found, key=lambda finding: finding.entry != entry)


def _findings(run: Run, blind: Callable[[str], str]) -> str:
    # Line numbers are left out: they count in other trees, and would match the control's best.
    found = likeness.findings(run.first_jury.votes, merge=run.policy.joins_like_citations)
    found.sort(key=lambda said: said[0][1].entry != run.foundation)
    quoted = list(dict.fromkeys(_finding(said, blind) for said in found))
    if not quoted:
        return "An earlier review found no defect that is still to be resolved, so every entry satisfies this."
    opening = "These defects, found in earlier attempts at the task, are resolved in this entry or do not apply to it:"
    return "\n".join([opening, *_first(quoted, _FINDINGS_BYTES)])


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
