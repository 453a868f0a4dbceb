"""A webhook's news as a message that Slack and Mattermost both accept."""

from fusion_contracts.api.views import RunSummary
from fusion_contracts.text import clip, one_line

# In a code span Mattermost reads no markup or mention. Slack reads its own there, but only between angle brackets.
_INERT = str.maketrans("`<>", "'\u2039\u203a")


def message(kind: str, run: RunSummary, link: str | None) -> dict[str, object]:
    text = f"{_news(kind, run)}: {_code(run.title)}, submitted by {_code(run.submitter)} in {_code(run.project)}"
    return {"text": f"{text}\n{link}" if link else text, "unfurl_links": False}


def _news(kind: str, run: RunSummary) -> str:
    if kind == "approved":
        by, source = _code(run.approvals[-1].by), run.approvals[-1].carried_from
        if source:
            return f"The approval by {by} carried over from run {source} to run {run.run}"
        return f"{by} approved run {run.run}"
    if kind == "shipped":
        return f"Run {run.run} shipped to {_code(run.shipments[-1].target)}"
    if run.landing and run.state == "ready":
        return f"Run {run.run} has rebased run {run.parent} for landing, and passed the gate and QA"
    endings = {"ready": "is ready for review", "rejected": "selected nothing", "cancelled": "was cancelled"}
    return f"Run {run.run} {endings.get(run.state, f'is {run.state}')}"


def _code(text: str | None) -> str:
    return f"`{clip(one_line(text or '-'), 200).translate(_INERT)}`"
