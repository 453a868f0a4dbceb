"""Freezes a child run, with its parent's export as it then stands."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.api.family import Lineage
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.log.events import Inheritance, RunSpec
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Config
from fusion_contracts.text import counted
from fusion_lead.admission import ceilings, freeze
from fusion_lead.admission.family import inherited, terms
from fusion_lead.blinding.names import authors_of
from fusion_lead.jury import defects, objections
from fusion_lead.receipt.statement import RECEIPT
from fusion_lead.rules import landing
from fusion_lead.rules.state import Entry, Run
from fusion_lead.rules.within import excuses
from fusion_lead.storage.archive import Archive


class Child(Struct, frozen=True):
    parent: Run
    asked: FollowUp
    by: str
    archive: Archive
    ancestors: Sequence[Run] = ()  # those before the parent, the nearest first

    @property
    def digest(self) -> str:
        """What tells a repeated request from a reused idempotency key."""
        base = self.asked.base and replace(self.asked.base, pack="", earlier=())  # however it was sent
        return digest_of(msgspec.json.encode([self.parent.spec.run, replace(self.asked, base=base)]))

    def spec(self, run: str, config: Config, hosted: bool, export: Mapping[str, bytes]) -> RunSpec:
        parent, asked, store = self.parent, self.asked, self.archive.store
        earlier = self.archive.contract(parent.spec.contract)
        request = terms.request_of(parent, earlier, asked)
        if hosted:
            request = ceilings.admit(request, config)
        elif not config.judges:
            config = terms.recorded_config(parent, self.archive)
        seating, waived = freeze.seating(request, config), terms.waivers(earlier, asked, self.by)
        contract = replace(freeze.contract_of(request, config), waived=waived)
        spec = freeze.spec_of(run, request, terms.seats(asked.kind, seating), contract, config, store)

        entry, conflicts = inherited.chosen(parent, asked, self.archive), list[str]()
        notes = []
        if contract.gate != earlier.gate.with_defaults():
            notes.append("the gate's settings are not those of the parent run")
        if entry is None:
            entries, freed = inherited.all_of(parent, self.archive)
            if freed:
                notes.append(f"`fusion gc` had freed {counted(freed, 'entry', 'entries')} of the parent run")
        elif asked.base:
            entries, conflicts = inherited.rebased(parent, entry, spec, self.archive, self.ancestors)
            notes += inherited.notes_on(conflicts, entries[0].submission.diff or "", self.archive)
        else:
            entries = inherited.of_entry(parent, entry)
        if not asked.base:
            entries = inherited.recommitted(entries, spec, self.archive)
        files = {path: store.put("records", data) for path, data in sorted(export.items())}
        taken = entry.id if entry else None
        by = f"{asked.drafted_by} (an agent of {self.by})" if asked.drafted_by else self.by
        lineage = Lineage(
            run=parent.spec.run,
            kind=asked.kind,
            by=by,
            receipt=files[RECEIPT],
            entry=taken,
            overruled=asked.kind == "pick" and _overrules(parent, entry, waived != earlier.waived),
            waived=waived,
            conflicts=conflicts,
            notes=notes,
            accepted=asked.accept,
            landing=landing.approvers([parent, *self.ancestors]) if asked.landing else [],
            defects=defects.handed_down(parent, asked.kind, taken, self.archive.reply),
            defects_by_tree=defects.by_tree(parent, asked.kind, taken, self.archive.reply),
            objections=objections.handed_down(parent, asked.kind, taken, by),
        )
        before = parent.spec.inheritance
        baseline, required = excuses.standard(parent)
        inheritance = Inheritance(
            entries=entries,
            ancestors=authors_of(parent.spec),
            export=store.put("records", msgspec.json.encode(files)),
            feedback=[*(before.feedback if before else ()), *spec.criteria[len(earlier.criteria) :]],
            baseline=baseline,
            required=required,
        )
        # With the agents that it does not seat, its own child can do without a config file.
        named = [*seating.candidates, *(seat.agent for seat in seating.integrators)]
        agents = {name: config.agents[name] for name in named if name in config.agents} | spec.agents
        return replace(
            spec, agents=agents, request=self.digest, seating=seating, parent=lineage, inheritance=inheritance
        )


def _overrules(parent: Run, entry: Entry | None, waiving: bool) -> bool:
    """Whether picking the entry goes against the judges. Where they were all away, there is nothing to go against."""
    tallies = [round_.tally for round_ in parent.rounds if round_.tally and round_.tally.quorum]
    if not tallies or not entry:
        return False
    standing = [one for tally in reversed(tallies) for one in tally.eligible]
    trees = [parent.entries[one].snapshot.tree for one in standing if not parent.is_barred(one)]
    return waiving or [entry.snapshot.tree] != trees[:1]
