"""The part of a brief that its prompt prints: what is new to this round. The brief's file keeps the rest."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.artifacts.briefs import Brief, BriefGraft, ContextPayload, EntryRecord
from fusion_contracts.artifacts.inquiries import Probe
from fusion_workspace import diffs

Part = dict[str, Any]

_VERDICTS: tuple[Literal["pass2", "qa", "starting_entry_qa"], ...] = ("pass2", "qa", "starting_entry_qa")
_NOT_EVIDENCE = ("contract", "repair", "starting_entry", "graft_sources", "entries", "cuts")
_DIFFS_CHARS = 6_000  # of all other solutions together, for an agent that can read them in its brief


class Record(Struct, frozen=True):
    grafts: list[BriefGraft]
    why: Part = {}  # a repair's cause
    verdicts: dict[str, Part] = {}  # the evidence since pass 1, by round
    first_round: Part = {}
    solutions: list[Part] = []  # other entries: never the one that is checked out
    changed: list[str] = []  # the files that the starting entry changes


def record_of(brief: Brief, *, can_read: bool) -> Record:
    """`can_read` says whether the agent can open its brief's file."""
    payload, repair = brief.context_payload, brief.context_payload.get("repair")
    own = [entry for entry in payload.get("entries", ()) if entry["label"] == payload.get("starting_entry")]
    changed = [file.path for entry in own for file in diffs.parse(entry["diff"])]
    record = Record(brief.grafts, changed=changed)
    if repair:
        verdicts: dict[str, Part] = {name: _told(repair[name]) for name in _VERDICTS if repair.get(name)}
        why = {name: rows for name, rows in repair.items() if name not in (*_VERDICTS, "from_starting_entry")}
        record = replace(record, why=why, verdicts=verdicts)
        if not repair.get("from_starting_entry"):
            return replace(record, grafts=_still_missing(brief.grafts, repair.get("pass2", {})))
    first_round = {name: rows for name, rows in payload.items() if name not in _NOT_EVIDENCE}
    if own:
        first_round = {"gate": own[0].get("gate"), **_about(first_round, own[0]["label"], payload)}
    solutions = [] if repair and not brief.grafts else _solutions(payload, can_read=can_read)
    if solutions:
        first_round["cuts"] = payload.get("cuts")
    return replace(record, first_round=_told(first_round), solutions=solutions)


def probes_of(brief: Brief) -> dict[str, Probe]:
    """Those cited in pass 1, and those cited against the attempt that is being repaired."""
    repair = brief.context_payload.get("repair", {})
    parts: list[ContextPayload | EntryRecord] = [brief.context_payload, *(repair.get(name, {}) for name in _VERDICTS)]
    return {row["id"]: Probe(row["run"], row["files"]) for part in parts for row in part.get("probes", ())}


def _still_missing(grafts: list[BriefGraft], judged: EntryRecord) -> list[BriefGraft]:
    """The grafts, with the source of only those that the jury did not find in the checkout."""
    missing = {row.get("criterion") for row in judged.get("unmet_criteria", ())}
    return [graft if graft.id in missing else replace(graft, source="") for graft in grafts]


def _about(part: Part, start: str, payload: ContextPayload) -> Part:
    """Pass 1's evidence on the starting entry, and what a graft must not bring over from its source."""
    sources = {start, *payload.get("graft_sources", {}).values()}
    findings = [row for row in part.get("findings", ()) if row.get("entry", start) in sources]
    cited = {probe for row in findings if row.get("entry") == start for probe in row.get("probes", ())}
    return part | {
        "findings": findings,
        "probes": [row for row in part.get("probes", ()) if row["id"] in cited],
        "marks": [row for row in part.get("marks", ()) if row.get("entry", start) == start],
        "cross_examination": [
            row
            for row in part.get("cross_examination", ())
            if start in (*row.get("failed", ()), *row.get("untried", ()))
        ],
    }


def _told(part: Mapping[str, Any]) -> Part:
    """The evidence without a gate's checks that passed, whose logs say nothing to mend."""

    def short(gate: Part) -> Part:
        failed = [check for check in gate.get("checks", ()) if check.get("status") != "passed"]
        return gate | {"checks": failed}

    return {
        name: short(rows) if name in ("gate", "starting_entry_gate") and rows else rows for name, rows in part.items()
    }


def _solutions(payload: ContextPayload, *, can_read: bool) -> list[Part]:
    others = [entry for entry in payload.get("entries", ()) if entry["label"] != payload.get("starting_entry")]
    too_long = can_read and sum(len(entry["diff"]) for entry in others) > _DIFFS_CHARS
    return [] if too_long else [_told(entry) for entry in others]
