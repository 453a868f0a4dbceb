"""Each integrator's brief: eleven fields, and a `context_payload` that holds what its view allows."""

from functools import cache

import msgspec

from fusion_contracts.artifacts.briefs import Brief, ContextPayload
from fusion_contracts.settings.agents import View
from fusion_lead.blinding.entries import blind_reader
from fusion_lead.integration.context import BRIEF_BYTES, BriefContext
from fusion_lead.rules.state import Round, Run
from fusion_lead.storage.archive import Archive

_TERMINATION: dict[View, str] = {
    "full": "Stop after one pass. Do no restyling beyond what a graft or a finding needs; "
    "you may restructure the code for them.",
    "citations": "Stop after one pass. Do no restyling beyond what a graft or a finding needs.",
}
_SOURCES: dict[View, str] = {
    "full": "The view is `full`: use this checkout, the contract, every entry's blinded diff and gate evidence, "
    "and the jury's reasons, findings and grafts. Use no other source about the tournament.",
    "citations": "The view is `citations`: use this checkout, the contract, and the jury's findings and grafts "
    "as text. You cannot read a losing entry, and must not try to.",
}


def write_briefs(run: Run, round_: Round, archive: Archive) -> list[str]:
    """One digest for each seat. In the first integration, seats with the same view get the same one."""
    with blind_reader(run, archive) as reader:
        context = BriefContext(run, archive, reader)
        room = BRIEF_BYTES + len(msgspec.json.encode(context.contract))

        @cache
        def write(view: View, repairing: int | None) -> str:
            repair: ContextPayload = {} if repairing is None else {"repair": context.repair(round_, repairing)}
            taken = len(msgspec.json.encode(_brief(view, context, repair)))
            payload = context.payload(view, room - taken)
            return archive.store.put("briefs", msgspec.json.encode(_brief(view, context, repair | payload)))

        return [
            write(seat.view or "full", at if round_.purpose == "repair" else None)
            for at, seat in enumerate(round_.seats)
        ]


def _brief(view: View, context: BriefContext, payload: ContextPayload) -> Brief:
    return Brief(
        owner="You, the integrator.",
        scope="This checkout.",
        action="Fit the change to its new base: resolve each conflict and each failed check, toward the contract."
        if "rebase" in payload
        else "Merge the grafts in order, resolving conflicts toward the contract, and mend the findings.",
        context_payload=payload,
        verify="The whole gate runs on your result, as a new entry that inherits no evidence.",
        done="One coherent diff, with the gate green.",
        termination_condition=_TERMINATION[view],
        evidence="Your diff, your disposition of each graft, the gate's result and the jury's verdicts.",
        write_boundary="This checkout only.",
        conflict_boundary="No one else writes here.",
        source_restriction=_SOURCES[view],
        grafts=context.grafts(view),
        view=view,
    )
