"""A list of runs in words: where each stands, and what it needs of a person."""

from collections.abc import Sequence

from msgspec import Struct

from fusion_contracts.api.views import RunSummary, RunView
from fusion_contracts.text import clip, one_line
from fusion_lead.views.words import wording


class Group(Struct, frozen=True):
    key: str
    heading: str
    advice: str
    need: str = ""  # of a person


UNDECIDED = Group("undecided", "To review", "Approve each, ask for changes or reject it.", "review")
APPROVED = Group(
    "approved", "To ship", "Run `fusion ship RUN` in the repository, or `fusion land` for several.", "shipping"
)
FAILED = Group("failed", "Failed", "Nothing was selected. Accept an entry, try again or close the run.", "decision")
STOPPED = Group("stopped", "Stopped", "No process drives these. Run `fusion resume RUN`.", "resuming")
RUNNING = Group("running", "Running", "")
EARLIER = Group("earlier", "Earlier", "These need nobody.")
GROUPS = (UNDECIDED, APPROVED, FAILED, STOPPED, RUNNING, EARLIER)


def group_of(run: RunSummary) -> Group:
    if not run.open:
        return EARLIER
    if run.state == "running":
        return STOPPED if run.stopped else RUNNING
    if run.state == "ready":
        return APPROVED if run.approvals else UNDECIDED
    return FAILED


def grouped(runs: Sequence[RunSummary]) -> dict[Group, list[RunSummary]]:
    return {group: [run for run in runs if group_of(run) is group] for group in GROUPS}


def standing(run: RunSummary | RunView) -> str:
    """Its state, told apart by what people have done. Only a person's no to a selected commit is "rejected"."""
    if isinstance(run, RunSummary) and run.taken_up_by:
        return "taken up"
    word = wording.state_word(run)
    if word == "ready" and run.approvals:
        return "approved"
    if word != "rejected":
        return word
    if not run.rejections:
        return "failed"
    selected = run.commit if isinstance(run, RunSummary) else run.selected
    return "rejected" if selected else "closed"


def last_act(run: RunSummary) -> str:
    """The latest that people have done about the run, or nothing."""
    if run.shipments:
        return f"shipped to {clip(run.shipments[-1].target, 80)}"
    if run.replaced_by or run.taken_up_by:
        return f"{standing(run)} by {run.replaced_by or run.taken_up_by}"
    if run.rejections:
        last = run.rejections[-1]
        return f"{standing(run)} by {clip(last.by, 60)}: {clip(one_line(last.reason), 100)}"
    return f"approved by {clip(run.approvals[-1].by, 60)}" if run.approvals else ""
