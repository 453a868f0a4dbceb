"""Who takes part in a round, and who is still standing when it closes."""

from msgspec import structs

from fusion_contracts.ballots import Graft
from fusion_contracts.events import Order, RoundClosed, Submission
from fusion_lead.rules import criteria, draws, tally
from fusion_lead.rules.state import Round, Run


def admitted(run: Run, order: Order, submission: Submission) -> Submission:
    """The submission with its entry named. Identical trees in one round get the same name."""
    if submission.snapshot and _adds_nothing(run, order, submission, submission.snapshot.tree):
        submission = structs.replace(submission, status="empty", snapshot=None, diff=None, changed_lines=0)
    identity = submission.snapshot.tree if submission.snapshot else order.seat
    return structs.replace(submission, entry=draws.derive(run.secret, "entry", order.round, identity)[:8])


def _adds_nothing(run: Run, order: Order, submission: Submission, tree: str) -> bool:
    start = run.rounds[order.round].seats[order.seat].start
    if tree == run.spec.base.tree or (run.foundation and tree == run.entries[run.foundation].snapshot.tree):
        return True
    if start is None or tree != run.entries[start].snapshot.tree:
        return False
    # When only the dispositions were at fault, correcting them is a whole repair.
    before = run.rounds[run.entries[start].round].submissions[order.seat]
    return tree in run.barred or submission.dispositions == before.dispositions


def entrants(run: Run, turn: Round) -> list[str]:
    """The entries that this round gates, in the order of their ids, which is a random one."""
    produced = {submission.entry for submission in turn.submissions.values() if submission.snapshot}
    carried = {turn.carried} if turn.carried else set()
    return sorted(entry for entry in produced | carried if run.entries[entry].snapshot.tree not in run.barred)


def contestants(turn: Round) -> list[str]:
    """The entries that go before the jury, once all are gated."""
    admissible = ("passed",) if turn.stage == "qa" else ("passed", "failed")
    entries = sorted(entry for entry, outcome in turn.gates.items() if outcome.status in admissible)
    return [] if entries == [turn.control] else entries


def unanswered(submission: Submission, grafts: list[Graft]) -> list[str]:
    """The grafts without exactly one disposition, or with one that lacks its reason."""
    answers: dict[str, set[str]] = {graft.id: set() for graft in grafts}
    for disposition in submission.dispositions:
        if disposition.graft in answers and (disposition.status == "preserved" or disposition.reason.strip()):
            answers[disposition.graft].add(disposition.status)
    return [graft for graft, statuses in answers.items() if len(statuses) != 1]


def false_claims(turn: Round, submission: Submission, grafts: list[Graft]) -> list[str]:
    """The grafts that it claims to hold, and that the jury does not find."""
    if not _judged(turn, submission.entry):
        return []
    claimed = {disposition.graft for disposition in submission.dispositions if disposition.status != "rejected"}
    return tally.unmet(turn.votes.values(), submission.entry, [graft.id for graft in grafts if graft.id in claimed])


def close(run: Run, turn: Round) -> RoundClosed:
    barred = {entry: why for entry in sorted(turn.gates) if turn.stage != "pass1" and (why := _fault(run, turn, entry))}
    refuted = {
        seat: why
        for seat, submission in sorted(turn.submissions.items())
        if turn.stage == "pass2" and (why := _refutation(run, turn, submission, barred))
    }
    if not turn.seated:
        return RoundClosed(None, refuted, barred)
    unrefuted = {submission.entry for seat, submission in turn.submissions.items() if seat not in refuted}
    passed = {entry for entry, outcome in turn.gates.items() if outcome.status == "passed"}
    counted = tally.count(
        turn.votes,
        seats=len(turn.judges),
        draw=draws.shuffled(run.secret, turn.seated, "draw", turn.number),
        criteria=criteria.deciding(run, turn.stage),
        standing={entry for entry in passed if entry in unrefuted or entry == turn.carried},
        sizes={entry: run.entries[entry].first.changed_lines for entry in turn.seated},
        control=turn.control,
        salvage=turn.stage == "pass1",
    )
    return RoundClosed(counted, refuted, barred)


def _judged(turn: Round, entry: str) -> bool:
    return entry in (turn.seated or ()) and tally.has_quorum(len(turn.votes), len(turn.judges))


def _fault(run: Run, turn: Round, entry: str) -> str | None:
    """What is wrong with the tree itself, whoever submitted it."""
    where = "at QA" if turn.stage == "qa" else "in pass 2"
    match turn.gates[entry].status:
        case "failed":
            return f"it failed the gate {where}"
        case "tampered":
            return "it changed a protected path"
    if _judged(turn, entry) and (missed := tally.unmet(turn.votes.values(), entry, criteria.deciding(run, turn.stage))):
        return f"it did not meet {', '.join(missed)} {where}"
    return None


def _refutation(run: Run, turn: Round, submission: Submission, barred: dict[str, str]) -> str | None:
    if not submission.snapshot:
        return None
    reasons = []
    if earlier := run.barred.get(submission.snapshot.tree):
        reasons.append(f"the same tree is barred, because {earlier}")
    if submission.entry in barred:
        reasons.append(barred[submission.entry])
    if silent := unanswered(submission, run.grafts):
        reasons.append(f"it gave no valid disposition for {', '.join(silent)}")
    if absent := false_claims(turn, submission, run.grafts):
        reasons.append(f"it claimed {', '.join(absent)}, which the jury did not find")
    return "; ".join(reasons) or None
