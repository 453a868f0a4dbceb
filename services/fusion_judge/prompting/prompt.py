"""A packet as the text that a model reads."""

from typing import NamedTuple

from fusion_agents.prompts import fence, render
from fusion_contracts.settings.config import PromptName
from fusion_judge.prompting import evidence, inquiry, terms, versions
from fusion_judge.prompting.listings import changes_code, listings, numbered
from fusion_judge.request import Request

FIXED_END = "# The contract"
"""The line at which the instructions that never change end. A team's own template may not have it."""

_AGAIN = """
# Your last reply was not accepted

{error}

Give your whole reply again, with that corrected. This is the last time that you are asked.
"""


class Prompt(NamedTuple):
    """A prompt in parts, from the one that changes least to the one that changes most."""

    fixed: str
    packet: str  # the same from one inquiry to the next
    latest: str


def prompt_for(request: Request, error: str | None) -> str:
    return "".join(parts_for(request, error))


def parts_for(request: Request, error: str | None) -> Prompt:
    packet = request.packet
    name: PromptName = "qa" if packet.stage == "qa" else "judge"
    later = packet.stage != "pass1"
    told_from = versions.chosen(packet.starts, packet.entries)
    version_of = {label: number for number, version in enumerate(told_from, 1) for label in version.deltas}
    listed = listings(packet.entries, told_from, close=later and request.inquiring)
    entries = [
        {
            "label": entry.label,
            "listing": listing,
            "version": version_of.get(entry.label),
            "results": evidence.results(entry.gate, packet.base_gate),
            "changes_code": changes_code(entry),
            # For a team's own template: these stand alone.
            "diff": numbered(entry.diff),
            "gate": entry.gate,
        }
        for entry, listing in zip(packet.entries, listed.own, strict=True)
    ]
    text = render(
        name,
        "fusion_judge",
        request.job.prompts,
        request.context,
        stage=packet.stage,
        contract=packet.contract,
        criteria=packet.criteria,
        entries=entries,
        versions=[
            {"labels": list(version.deltas), "listing": listing}
            for version, listing in zip(told_from, listed.versions, strict=True)
        ],
        task=terms.task_and_terms(packet.contract, packet.criteria),
        tier=terms.tier(packet.contract),
        house_rules=packet.house_rules,
        shared=listed.shared,
        base_results=evidence.base_results(packet),
        cross_results=evidence.crossed(packet.cross),
        base_gate=packet.base_gate,
        cross=packet.cross,
        agreement=packet.agreement,
        copies=packet.copies,
        cuts=packet.cuts,
    )
    end, how = text.find(f"\n{FIXED_END}\n") + 1, inquiry.instructions(request)
    # In a team's own template, that line could be one of the task's, inside a fence.
    fixed = how + text[:end] if name in request.job.prompts else text[:end] + how
    # The correction is not part of the template, so that no override can lose it.
    again = _AGAIN.format(error=fence(error)) if error else ""
    return Prompt(fixed, text[end:] + inquiry.cited_probes(request), inquiry.answers(request) + again)
