"""Who is still standing when a round closes, and what speaks against its jury."""

from collections.abc import Iterator, Mapping

from fusion_contracts.log.ballots import Graft, majority
from fusion_contracts.log.events import RoundClosed, Submission
from fusion_lead.rules import v1
from fusion_lead.rules.counting import draws, tally
from fusion_lead.rules.state import Round, Run

JURY_NOTES = {**v1.JURY_NOTES}  # reword one here, and not there


def unanswered(submission: Submission, grafts: list[Graft]) -> list[str]:
    """The grafts without exactly one disposition, or with one that lacks its reason."""
    answers: dict[str, set[str]] = {graft.id: set() for graft in grafts}
    for disposition in submission.dispositions:
        if disposition.graft in answers and (disposition.status == "preserved" or disposition.reason.strip()):
            answers[disposition.graft].add(disposition.status)
    return [graft for graft, statuses in answers.items() if len(statuses) != 1]


def false_claims(round_: Round, submission: Submission, grafts: list[Graft]) -> list[str]:
    """The grafts that it claims to hold, and that the jury does not find."""
    if not _judged(round_, submission.entry):
        return []
    claimed = {disposition.graft for disposition in submission.dispositions if disposition.status != "rejected"}
    return tally.unmet(round_.votes.values(), submission.entry, [graft.id for graft in grafts if graft.id in claimed])


def has_shown_high(run: Run, round_: Round, entry: str) -> bool:
    """Whether the round's judges have shown a `high` defect in the entry, which no mark outweighs."""
    return run.policy.shown_high_finding_bars and tally.shown_high(round_.votes.values(), entry)


def close(run: Run, round_: Round) -> RoundClosed:
    barred, refuted = {}, {}
    if round_.stage != "pass1":
        for entry in sorted(round_.gates):
            if why := _fault(run, round_, entry):
                barred[entry] = why
    if round_.stage == "pass2":
        for seat, submission in sorted(round_.submissions.items()):
            if why := _refutation(run, round_, submission, barred):
                refuted[seat] = why
    if not round_.seated:
        return RoundClosed(None, refuted, barred, [])
    unrefuted = {submission.entry for seat, submission in round_.submissions.items() if seat not in refuted}
    passed = {entry for entry, outcome in round_.gates.items() if outcome.status == "passed"}
    sound = {entry for entry in passed if not has_shown_high(run, round_, entry) and not run.is_barred(entry)}
    counted = tally.count(
        round_.votes,
        seats=len(round_.judges),
        draw=draws.shuffled(run.secret, round_.seated, "draw", round_.number),
        criteria=round_.deciding,
        standing={entry for entry in sound if entry in unrefuted or entry == round_.carried},
        sizes={entry: run.entries[entry].first.changed_lines for entry in round_.seated},
        control=round_.control,
        salvage=round_.stage == "pass1",
        must_beat_control=run.policy.finals_must_beat_control,
    )
    return RoundClosed(counted, refuted, barred, list(jury_notes(round_, JURY_NOTES)))


def jury_notes(round_: Round, wording: Mapping[str, str]) -> Iterator[str]:
    """Signs that the judges did not judge the code."""
    letter_of = {seat: {entry: letter for letter, entry in round_.labels[seat].items()} for seat in round_.votes}
    firsts = {letter_of[seat][vote.ranking[0]] for seat, vote in round_.votes.items()}
    if len(firsts) == 1 and len({vote.ranking[0] for vote in round_.votes.values()}) > 1:
        yield wording["position"].format(letter=min(firsts))
    for seat, vote in round_.votes.items():
        met = {entry for entry, criteria in vote.met.items() if set(round_.deciding) <= set(criteria)}
        sound, first = {entry for entry in met if round_.gates[entry].status == "passed"}, vote.ranking[0]
        signs = {
            "failed first": sound and first not in met,
            "ships another": vote.action == "ship" and first in sound and vote.recommended != first,
            "salvage": sound and vote.action == "salvage",
        }
        judge = f"{round_.judges[seat]} (seat {seat + 1})"
        yield from (wording[sign].format(judge=judge) for sign, seen in signs.items() if seen)


def _judged(round_: Round, entry: str) -> bool:
    return entry in (round_.seated or ()) and majority(len(round_.votes), len(round_.judges))


def _fault(run: Run, round_: Round, entry: str) -> str | None:
    """What is wrong with the tree itself, whoever submitted it."""
    where = "at QA" if round_.stage == "qa" else "in pass 2"
    match round_.gates[entry].status:
        case "failed":
            return f"it failed the gate {where}"
        case "tampered":
            return "it changed a protected path"
    if round_.repeats:
        return "a probe shows that it has a defect for which QA failed another entry"
    if not _judged(round_, entry):
        return None
    if missed := tally.unmet(round_.votes.values(), entry, round_.deciding):
        return f"it did not meet {', '.join(missed)} {where}"
    if has_shown_high(run, round_, entry):
        return f"a probe showed a high defect in it {where}"
    return None


def _refutation(run: Run, round_: Round, submission: Submission, barred: dict[str, str]) -> str | None:
    if not submission.snapshot:
        return None
    reasons = []
    if earlier := run.barred.get(submission.snapshot.tree):
        reasons.append(f"the same tree is barred, because {earlier}")
    if submission.entry in barred:
        reasons.append(barred[submission.entry])
    if why := round_.blinding.set_aside.get(submission.entry):
        reasons.append(f"it was set aside: {why}")
    if silent := unanswered(submission, run.asked_grafts):
        reasons.append(f"it gave no valid disposition for {', '.join(silent)}")
    if absent := false_claims(round_, submission, run.asked_grafts):
        reasons.append(f"it claimed {', '.join(absent)}, which the jury did not find")
    return "; ".join(reasons) or None
