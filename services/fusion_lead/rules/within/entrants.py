"""Who takes part in a round."""

from msgspec.structs import replace

from fusion_contracts.log.events import Order, Submission
from fusion_lead.rules.counting import draws
from fusion_lead.rules.state import Round, Run


def admitted(run: Run, order: Order, submission: Submission) -> Submission:
    """The submission with its entry named. Identical trees in one round get the same name."""
    if submission.snapshot and _adds_nothing(run, order, submission, submission.snapshot.tree):
        submission = replace(submission, status="empty", snapshot=None, diff=None, changed_lines=0)
    identity = submission.snapshot.tree if submission.snapshot else order.seat
    made_in = 0 if run.rounds[order.round].purpose == "candidates" else order.round  # before escalating, or after
    return replace(submission, entry=draws.derive(run.secret, "entry", made_in, identity)[:8])


def _adds_nothing(run: Run, order: Order, submission: Submission, tree: str) -> bool:
    seat = run.rounds[order.round].seats[order.seat]
    start = seat.start
    if tree == run.spec.base.tree or (seat.has_agent and run.revising and tree == run.revising.tree and not start):
        return True
    if run.foundation and tree == run.entries[run.foundation].snapshot.tree:
        return not run.conflicts  # a conflict with no markers, as over a deleted file, may be settled as it lies
    if start is None or tree != run.entries[start].snapshot.tree:
        return False
    # When only the dispositions were at fault, correcting them is a whole repair.
    before = run.rounds[run.entries[start].round].submissions[order.seat]
    return tree in run.barred or submission.dispositions == before.dispositions


def entrants(run: Run, round_: Round) -> list[str]:
    """The entries that this round gates, in the order of their ids, which is a random one."""
    if run.conflicts and round_.purpose == "candidates":
        return []
    produced = {submission.entry for submission in round_.submissions.values() if submission.snapshot}
    carried = {round_.carried} if round_.carried else set()
    # A first entry that QA has failed cannot win pass 1, but it may give a graft or be salvaged.
    return sorted(entry for entry in produced | carried if round_.stage == "pass1" or not run.is_barred(entry))


def contestants(run: Run, round_: Round) -> list[str]:
    """The entries that go before the jury, once all are gated. None do where a verdict could change nothing."""
    entries = round_.admissible
    if round_.repeats or not round_.judges or entries == [round_.control]:
        return []
    settled = run.passed_qa if round_.stage == "qa" else run.is_barred  # both by QA, before the run escalated
    return [] if all(map(settled, entries)) else entries
