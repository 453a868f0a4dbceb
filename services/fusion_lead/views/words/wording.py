"""A run in words. The terminal and the page both use these, so that they tell one story."""

from msgspec import Struct, structs
from msgspec.structs import replace

from fusion_contracts.api.views import (
    Advice,
    Approval,
    BallotView,
    EntryView,
    Escalation,
    GraftView,
    JuryView,
    Progress,
    RunSummary,
    RunView,
    SubmissionView,
)
from fusion_contracts.names import Via
from fusion_contracts.text import clip, counted
from fusion_contracts.usage import Usage, total

WITHHELD = "not shown until the round ends"
DEGRADED = "No sandbox was in force: agents and checks could read and change whatever their user can."


def dollars(usd: float | None, estimated: bool = False) -> str:
    if usd is None:
        return "unknown"
    figure = "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
    return f"{figure} (estimated)" if estimated else figure


def cost(usage: Usage) -> str:
    return dollars(usage.usd, usage.estimated)


def total_cost(usd: float | None, known: float, estimated: bool) -> str:
    """A sum. With a part unknown, `usd` is None and the known part is only a floor."""
    if usd is None and known >= 0.005:
        return f"at least {dollars(known, estimated)}"
    return dollars(usd, estimated)


def costs(view: RunView) -> dict[str, str]:
    """What each role cost."""
    lines = {line: dollars(usd) for line, usd in structs.asdict(view.cost).items()}
    lines |= {line: cost(usage) for line, usage in view.usage.items()}
    return lines | {view.withheld: WITHHELD} if view.withheld else lines


def spend(view: RunView) -> str:
    """What the run has cost in all."""
    spent = total(view.usage.values())
    if view.withheld and not view.known_usd:
        return WITHHELD
    if view.withheld:
        return f"{dollars(view.known_usd, spent.estimated)}, and more that is {WITHHELD}"
    return total_cost(spent.usd, view.known_usd, spent.estimated)


def listed_cost(run: RunSummary) -> str:
    return "shown at its end" if run.state == "running" else total_cost(run.usd, run.known_usd, run.estimated)


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def stopwatch(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def age(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"


def jury_of(view: RunView, number: int) -> JuryView | None:
    return next((jury for jury in view.juries if jury.round == number), None)


def steps(progress: Progress) -> list[tuple[str, int, int]]:
    """The latest round's steps: each one's name, how many are done, and of how many."""
    producers = [("candidates" if progress.stage == "pass1" else "integrators", progress.produced, progress.seats)]
    rest = [("gate", progress.gated, progress.entries), ("verdicts", progress.ballots, progress.judges)]
    return rest if progress.stage == "qa" else producers + rest


def waiting(progress: Progress) -> str:
    return ", ".join(f"{counted(count, 'job')} for {queue}" for queue, count in progress.waiting.items())


def signs_of_life(progress: Progress) -> str:
    """How the agents at work are getting on, or nothing if that cannot be seen."""
    if progress.quiet is None:
        return ""
    last = f", the last {progress.quiet:.0f} s ago" if progress.requests else ""
    return f"{counted(progress.requests, 'model request')} so far{last}"


def entry_of(view: RunView, entry_id: str | None) -> EntryView | None:
    return next((entry for entry in view.entries if entry.id == entry_id), None)


def focus(view: RunView) -> EntryView | None:
    """The entry that the decision is about: the selected one, or else the recommended one."""
    chosen = view.selected or view.recommendation
    return entry_of(view, chosen.entry if chosen else None)


def authors(entry: EntryView) -> str:
    """An entry's authors in a line, which is empty until the run is unsealed."""
    names = entry.authors or []
    return ", ".join(
        name + (f" x{names.count(name)}" if names.count(name) > 1 else "") for name in dict.fromkeys(names)
    )


def named(view: RunView, entry_id: str) -> str:
    entry = entry_of(view, entry_id)
    return f"{clip(authors(entry), 60)} ({entry_id})" if entry and entry.authors else entry_id


def judge_name(jury: JuryView, seat: int) -> str:
    """A judge's name, with its seat if it sits more than once."""
    name = jury.ballots[seat].judge
    return f"{name} #{seat + 1}" if sum(ballot.judge == name for ballot in jury.ballots) > 1 else name


def gate_word(entry: EntryView) -> str:
    if entry.status != "produced":
        return entry.status
    if entry.gate is None:
        return "not gated"
    return "tampered" if entry.gate.status == "tampered" else f"gate {entry.gate.status}"


def valid_ballots(jury: JuryView) -> int:
    return sum(ballot.verdict is not None for ballot in jury.ballots)


def ranked(entries: list[EntryView], jury: JuryView | None) -> list[EntryView]:
    """The eligible in the jury's order, then the salvage base, then the rest by how far they came."""
    best = [*jury.eligible, jury.salvage] if jury else []

    def rank(entry: EntryView) -> tuple[int, bool, bool]:
        place = best.index(entry.id) if entry.id in best else len(best)
        return place, entry.status != "produced", entry.gate is not None and entry.gate.status != "passed"

    return sorted(entries, key=rank)


def qa_word(jury: JuryView) -> str:
    return "passed" if jury.winner else "failed" if valid_ballots(jury) else "got no verdict"


def unmet(jury: JuryView, entry_id: str) -> list[str]:
    """The deciding criteria that no majority found satisfied."""
    return [name for name in jury.unmet.get(entry_id, []) if jury.quorum and name in jury.deciding]


def setback(view: RunView, entry: EntryView) -> str:
    """Why the entry cannot ship, or nothing if it could have."""
    if entry.status != "produced":
        return entry.reason
    if entry.gate and entry.gate.status != "passed":
        return "; ".join(entry.gate.problems)
    if entry.set_aside:
        return f"set aside: {entry.set_aside}"
    if entry.refuted:
        return f"refuted: {entry.refuted}"
    if entry.barred:
        return f"barred: {entry.barred}"
    missed = next((unmet(jury, entry.id) for jury in view.juries if jury.round == entry.round), [])
    if missed:
        return f"does not meet {', '.join(missed)}"
    shown = any(entry.id in jury.shown_high for jury in view.juries)
    return "a probe showed a high defect in it" if shown else ""


def honours(view: RunView, entry: EntryView) -> list[str]:
    titles = ["selected"] if view.selected and view.selected.entry == entry.id else []
    for jury in view.juries:
        if jury.stage != "qa" and jury.winner == entry.id:
            titles.append(f"won {jury.name.lower()}")
        elif jury.stage == "pass1" and jury.salvage == entry.id:
            titles.append("salvage base")
    return titles


def ruling(view: RunView, jury: JuryView) -> str:
    """What one jury found, in a line."""
    if jury.stage == "qa":
        return f"{named(view, jury.entries[0])} {qa_word(jury)}"
    if not jury.quorum:
        return f"no quorum: {valid_ballots(jury)} of {counted(len(jury.ballots), 'judge')} gave a valid verdict"
    if jury.winner is None:
        salvage = f"; {named(view, jury.salvage)} is the one to salvage" if jury.salvage else ""
        return "no entry was eligible" + salvage
    how = f"tie-break by {jury.decided_by}" if jury.agreement == "tie-break" and jury.decided_by else jury.agreement
    control = ", the control," if jury.winner == jury.control else ""
    return f"{named(view, jury.winner)}{control} won {jury.tally}, {how}"


class Dissent(Struct, frozen=True):
    seat: int
    judge: str
    preferred: str | None  # None while the judge's letters are sealed
    reason: str


def dissents(jury: JuryView) -> list[Dissent]:
    return [
        Dissent(seat, judge_name(jury, seat), _first_choice(jury, ballot), verdict.recommendation.reason)
        for seat, ballot in enumerate(jury.ballots)
        if ballot.dissent and (verdict := ballot.translated or ballot.verdict)
    ]


def joint_dissents(jury: JuryView) -> list[Dissent]:
    """The dissents, with judges who preferred the same entry under the fullest of their reasons."""
    camps: dict[str | int, list[Dissent]] = {}
    for dissent in dissents(jury):
        camps.setdefault(dissent.preferred or dissent.seat, []).append(dissent)
    return [
        replace(max(camp, key=lambda one: len(one.reason)), judge=", ".join(one.judge for one in camp))
        for camp in camps.values()
    ]


def _first_choice(jury: JuryView, ballot: BallotView) -> str | None:
    ranking = ballot.translated.ranking if ballot.translated else []
    return next((entry for entry in ranking if entry in jury.eligible), None)


def place(path: str, line: int | None, side: str = "new") -> str:
    if line is None:
        return path
    return f"{path}:{line}" + (" (deleted)" if side == "old" else "")


def fate(view: RunView, graft: GraftView) -> str:
    """What became of a graft in the selected entry."""
    selected = entry_of(view, view.selected.entry if view.selected else None)
    if selected is None:
        return ""
    if selected.id == graft.entry:
        return "its own entry was selected"
    claim = next((each for each in selected.dispositions if each.graft == graft.id), None)
    if claim is None:
        return "not in the selected entry" if not graft.in_selected else "already in the selected entry"
    seen = {True: "; the jury found it present", False: "; the jury found it absent", None: ""}[graft.in_selected]
    return claim.status + (f" ({claim.reason})" if claim.reason else "") + seen


def further_warnings(view: RunView) -> list[str]:
    """The warnings that are not told in a place of their own, as degraded isolation and an abstention are."""
    told = {notice.text for notice in view.notices if notice.kind in ("abstention", "isolation")}
    return [each for each in view.warnings if each not in told]


def person(name: str, via: Via | None) -> str:
    """A name, with how it is known. An unverified one says so itself."""
    return name + {"token": " (by token)", "login": " (by log-in)"}.get(via or "", "")


def approver(approval: Approval) -> str:
    return person(approval.by, approval.via) + approval_terms(approval)


def approval_terms(approval: Approval) -> str:
    if approval.carried_from:
        return f", carried over from run {approval.carried_from}"
    return ", for landing" if approval.landing else ""


def objections(view: RunView) -> list[str]:
    """What people have said against the selected commit in earlier runs."""
    return [notice.text for notice in view.notices if notice.kind == "objection"]


def replaced(run: str, by: str) -> str:
    return f"run {run} is replaced by run {by}, which has shipped, so it cannot be approved or shipped"


def state_word(run: RunView | RunSummary) -> str:
    if run.replaced_by and run.state != "shipped":
        return "replaced"
    return "stopped" if run.stopped else run.state


def headline(view: RunView) -> str:
    """Where a run that is not under way stands, in a few words."""
    if view.replaced_by:
        return f"Replaced by run {view.replaced_by}"
    if view.rejections:
        return "A person said no" if view.selected else "A person closed it"
    if view.state == "ready" and view.backtest:
        return "Part of a backtest, which cannot ship"
    if view.state == "ready":
        return "Approved, and ready to ship" if view.approvals else "Ready for your decision"
    if view.state == "rejected":
        if not any(entry.status == "produced" for entry in view.entries):
            return "No candidate made a change"
        outcomes = [attempt.outcome for attempt in view.qa]
        return "Nothing passed QA" if outcomes and "passed" not in outcomes else "Nothing met the contract"
    return "No decision could be reached" if view.state == "inconclusive" else state_word(view).capitalize()


def gate_count(view: RunView) -> str:
    """How the entries fared at the gate. Those that never reached it, or broke it, did not fail it."""
    statuses = [entry.gate.status for entry in view.entries if entry.gate and entry.gate.status != "error"]
    return f"{statuses.count('passed')} of {len(statuses)} passed" if statuses else "No entry was checked"


def advice_title(advice: Advice) -> str:
    return "the one to salvage" if advice.action == "salvage" else "the best still standing"


def lacks(view: RunView, entry_id: str) -> list[str]:
    """What an entry has yet to do: its problems at the gate, and the criteria that a jury or QA found unmet."""
    entry = entry_of(view, entry_id)
    problems = entry.gate.problems if entry and entry.gate and entry.gate.status == "failed" else []
    missed = {name for jury in view.juries for name in unmet(jury, entry_id)}
    return [
        *(f"it fails the gate: {problem}" for problem in problems[:3]),
        *(f"it misses {each.id}: {each.text}" for each in view.criteria if each.id in missed),
    ]


def integrators_did(view: RunView) -> str:
    """It stands between "integrators" and the reason for what was decided after pass 1."""
    if view.integration and view.integration.ran:
        return "ran"
    repaired = any(entry.role == "final" for entry in view.entries)
    return "ran only after QA had failed an entry" if repaired else "did not run"


def escalation(told: Escalation) -> str:
    """Why a run that started small went on, or what it saved."""
    opening = {None: "one agent starts alone", True: "the run went on", False: "the run stayed with one agent"}
    return f"{opening[told.went_on]}: {told.reason}"


def advice_reason(advice: Advice) -> str:
    """Why the entry is recommended. Judges who agree repeat each other, so the fullest reason speaks for all."""
    others = len(advice.reasons) - 1
    agreement = f" ({counted(others, 'more judge agrees', 'more judges agree')}.)" if others > 0 else ""
    return clip(max(advice.reasons, key=len, default=""), 600) + agreement


def last_speakers(view: RunView) -> list[SubmissionView]:
    """Whose closing words, or being cut off, bear on the decision.

    They made the entry in question, or the one that it was built on. If nothing is selected, those who made no change
    may have said why.
    """
    entry = focus(view)
    built_on = entry_of(view, view.foundation) if entry and entry.role == "final" else None
    idle = [] if view.selected else [each for each in view.entries if each.status != "produced"]
    entries = [each for each in (entry, built_on, *idle) if each] if entry else view.entries
    said = [[one for one in each.submissions if one.closing_words or one.cut_off] for each in entries]
    # Each entry's first, before any twin's: a reader may be shown only a few.
    return [*(each[0] for each in said if each), *(twin for each in said for twin in each[1:])]
