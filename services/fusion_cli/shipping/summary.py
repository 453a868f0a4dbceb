"""A run summed up for those who were not there: a commit's body, and a request's title and description.

Other people's text in these can format nothing, call nobody, close no issue and skip no CI.
"""

import re
import textwrap
from collections.abc import Iterator
from urllib.parse import quote

from fusion_contracts.api.views import EntryView, RunView
from fusion_contracts.text import clip, counted, one_line
from fusion_lead.views.words import findings, wording

_BODY_CHARS = 45_000  # GitHub takes 65,536, with the repository's template
_ROWS = 25
_FEW = 5  # files or criteria in a commit's body
# Where a mention, a reference to an issue or `[skip ci]` would start. Bots read the raw text, code spans included.
_SUMMONS = re.compile(
    r"(@(?=\w)|[#!](?=\d)|\bGH-(?=\d)|/(?:issues|pull|merge_requests|work_items)/(?=\d)"
    r"|\[(?=(?:skip[ _-]\w+|\w+[ _-]skip|no ci)]))",
    re.IGNORECASE,
)
_WORD_JOINER = "\u2060"
_OURS = re.compile(r"^Fusion run `\w+` selected .*?^To check all of this offline: [^\r\n]*", re.DOTALL | re.MULTILINE)


def explanation(view: RunView, paths: list[str]) -> str:
    """A commit's body: what changed, and why it won. It is the same whenever the run is shipped."""
    assert view.selected
    waived = {each.criterion: each.by for each in view.follow_up.waived} if view.follow_up else {}
    met = [clip(each.text, 200) for each in view.criteria if each.id not in waived]
    changed = f"Changes {', '.join(_few(paths))}" + (", to meet:" if met else ".")
    why = [f"Fusion run {view.run} selected it.", *_reasons(view, view.selected.entry)]
    why += [f"{waived[each.id]} waived: {clip(each.text, 200)}" for each in view.criteria if each.id in waived]
    rows = [_filled(changed), *(_filled(f"- {text}", "  ") for text in _few(met))]
    return "\n".join([*rows, "", _filled(" ".join(why))])


def _reasons(view: RunView, selected: str) -> Iterator[str]:
    lineage = view.follow_up
    if lineage and lineage.accepted:
        defects = counted(len(view.known_defects), "known defect")
        yield f"{lineage.by} accepted it from run {lineage.run}, with {defects}. It passed the gate."
        return
    if lineage:
        overruled = ", over the jury" if lineage.overruled else ""
        yield {
            "pick": f"{lineage.by} picked it from run {lineage.run}{overruled}.",
            "rebase": f"It is the change of run {lineage.run} on a new base.",
            "revise": f"{lineage.by} had asked for changes to run {lineage.run}.",
            "retry": f"That was a retry of run {lineage.run}.",
        }[lineage.kind]
    if jury := next((each for each in view.juries[::-1] if each.stage != "qa" and selected in each.eligible), None):
        if len(jury.entries) == 1:
            yield "It was the only entry before the jury, which found that it meets the contract."
        elif jury.winner == selected:
            yield f"It won {jury.tally} ({jury.agreement}) among {len(jury.entries)} blinded entries."
        else:
            yield "The jury found that it meets the contract, and those ranked above it were barred."
    elif view.escalation and not view.escalation.went_on:
        yield "One agent made it, and no jury sat."
    if taken := sum(bool(graft.in_selected) and graft.entry != selected for graft in view.grafts):
        yield f"It takes {counted(taken, 'graft')} from other entries."
    gate = next((each.gates[selected] for each in view.juries[::-1] if selected in each.gates), None)
    excused = f", with {counted(len(gate.excused), 'failing test')} excused" if gate and gate.excused else ""
    yield f"It passed the gate and QA{excused}."


def _few(items: list[str]) -> list[str]:
    return items if len(items) <= _FEW + 1 else [*items[:_FEW], f"and {len(items) - _FEW} more"]


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(_defused(text), 72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def rewritten(description: str | None, ours: str) -> str:
    """A request's description with Fusion's part replaced, and all that people wrote around it kept."""
    text, found = _OURS.subn(lambda _: ours.rstrip(), description or "", count=1)
    return text if found else f"{text.rstrip()}\n\n{ours}".lstrip()


def title(message: str, *, persons: bool) -> str:
    """A message's first line. Where the words are the person's, a reference in them is meant."""
    first = message.strip().partition("\n")[0]
    return clip(one_line(first) if persons else _defused(first), 250)


def body(view: RunView, commit: str) -> str:
    assert view.selected
    twin = "" if commit == view.selected.commit else f" This request's {commit} has the same tree and parent."
    sections = {
        "Known defects": [_code(findings.defect_line(defect), 700) for defect in view.known_defects],
        "Follow-up": list(_lineage(view)),
        "Contract": [f"{each.id}: {_code(each.text)}" for each in view.criteria],
        "Entries": [_entry(view, entry) for entry in view.entries],
        "Juries": list(_juries(view)),
        "Grafts": list(_grafts(view)),
        "Warnings": [_code(warning) for warning in view.warnings],
        "Receipt": _receipt(view),
    }
    parts = [f"Fusion run `{view.run}` selected {view.selected.commit} for {_code(view.title)}.{twin}"]
    if view.page:
        parts.append(f"[Read the evidence]({quote(view.page, safe=':/%[]')}) on the review page.")
    if view.origin.issue:
        parts.append(_reference(view, view.origin.issue))
    room = _BODY_CHARS // len(sections)
    parts += [f"### {heading}\n\n{_listed(rows, room)}" for heading, rows in sections.items() if rows]
    parts.append(f"To check all of this offline: `fusion export {view.run} receipt && fusion verify receipt`")
    return "\n\n".join(parts) + "\n"


def _reference(view: RunView, issue: str) -> str:
    """The line that closes the issue at the merge, or only links it if the change is known to fall short."""
    short = view.follow_up and (view.follow_up.accepted or view.follow_up.waived)
    return f"{'Refs' if short else 'Closes'} {f'#{issue}' if issue.isdigit() else issue}"


def _lineage(view: RunView) -> Iterator[str]:
    if lineage := view.follow_up:
        overruled = ", over the jury" if lineage.overruled else ""
        yield f"A {lineage.kind} of run `{lineage.run}` by {_code(lineage.by)}{overruled}"
        if lineage.accepted:
            yield f"**Accepted with its known defects** by {_code(lineage.by)}. No judge was asked again"
        yield from (f"**{waiver.criterion} is waived** by {_code(waiver.by)}" for waiver in lineage.waived)
        yield from map(_code, lineage.notes)


def _entry(view: RunView, entry: EntryView) -> str:
    honours = wording.honours(view, entry)
    facts = ", ".join([wording.gate_word(entry), *honours])
    return f"{entry.role} `{entry.id}` by {_code(', '.join(entry.authors or ['unknown']))}: {facts}"


def _juries(view: RunView) -> Iterator[str]:
    for jury in view.juries:
        name = jury.name
        yield f"{name}, {counted(len(jury.ballots), 'judge')}: {_code(wording.ruling(view, jury))}"
        for dissent in wording.dissents(jury):
            yield f"{name}, dissent of {_code(dissent.judge)}: {_code(dissent.reason)}"


def _grafts(view: RunView) -> Iterator[str]:
    for graft in view.grafts:
        place = wording.place(graft.path, graft.line, graft.side)
        said = ", ".join(_code(text) for text in (graft.text, wording.fate(view, graft)) if text)
        yield f"{graft.id} from `{graft.entry}`, {_code(place)}: {said}"


def _receipt(view: RunView) -> list[str]:
    costs = ", ".join(f"{role} {cost}" for role, cost in wording.costs(view).items())
    isolation = "**degraded**, with no sandbox" if view.isolation == "degraded" else view.isolation or "unknown"
    return [
        f"Contract: `{view.contract}`",
        f"Base: {view.base}",
        f"Isolation: {isolation}",
        f"Cost: {_code(costs)}",
        *(f"Approved by {_code(approval.by)}{wording.approval_terms(approval)}" for approval in view.approvals),
    ]


def _listed(rows: list[str], room: int) -> str:
    """A list of whole rows: a cut could leave a code span open."""
    kept = []
    for row in rows[:_ROWS]:
        if (room := room - len(row) - 3) < 0:
            break
        kept.append(row)
    more = [f"and {len(rows) - len(kept)} more"] if len(kept) < len(rows) else []
    return "\n".join(f"- {row}" for row in kept + more)


def _code(text: str, most: int = 300) -> str:
    """A code span on one line. With no backtick in it, nothing can end it early."""
    return f"`{clip(_defused(text), most).replace('`', chr(39)) or ' '}`"


def _defused(text: str) -> str:
    return _SUMMONS.sub(rf"\1{_WORD_JOINER}", one_line(text))
