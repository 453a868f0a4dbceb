"""The open review comments on a run's pull or merge request, as a request for changes."""

from pathlib import Path

from fusion_cli.client import Client
from fusion_cli.outcome import tell
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.destinations.forge import target_of
from fusion_cli.shipping.ship import relatives
from fusion_contracts import limits
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.text import counted


async def from_review(
    client: Client, view: RunView, text: str, repo: Path | None, remote: str | None
) -> tuple[str, FollowUp]:
    """The run whose commit is under review, which is the family's last to go into the request, and what is asked."""
    family = [view, *await relatives(client, view)]
    shipped = [(run, each) for run in family for each in run.shipments if each.to == "pr"]
    if not shipped:
        raise Conflict(f"run {view.run} has no pull or merge request. Open one with `fusion ship {view.run} --to pr`.")
    names = [run.run for run, _ in shipped]
    # A run that has been replaced there may yet change, as when its approval is withdrawn.
    reviewed, shipment = max(shipped, key=lambda pair: (pair[0].replaced_by not in names, pair[0].updated))
    repository = Repository.open(repo) if repo else _clone(reviewed)
    forge = target_of(repository, remote, reviewed.origin.branch).forge
    branches = dict.fromkeys(f"fusion/{name}" for name in names)
    pull = next((pull for name in branches for pull in forge.pulls(name) if pull.html_url == shipment.target), None)
    if pull is None:
        raise BadInput(
            f"{forge.repository} does not have {shipment.target}. Name the remote that it came from with --remote."
        )
    said, comments = forge.review(pull, shipment.commit)
    if not (said or comments or text.strip()):
        raise Conflict(f"{pull.html_url} has no open review comment by anyone who may write there, so nothing was run.")
    if len(comments) > limits.CITATIONS:
        raise BadInput(
            f"{pull.html_url} has {len(comments)} open comments, and a revision takes {limits.CITATIONS}. Resolve some."
        )
    text = "\n\n".join(filter(None, [text, *said]))
    if (size := len(text) + sum(len(each.text) for each in comments)) > limits.FEEDBACK_CHARS:
        raise BadInput(
            f"{pull.html_url} has {size:,} characters in open comments, and a revision takes "
            f"{limits.FEEDBACK_CHARS:,}. Shorten or resolve some."
        )
    tell(f"Read {counted(len(said) + len(comments), 'comment')} on {pull.html_url}, which holds run {reviewed.run}.")
    return reviewed.run, FollowUp("revise", text=text, comments=comments)


def _clone(view: RunView) -> Repository:
    """Only its remotes matter, so a shallow clone that lacks the run's base will do."""
    try:
        return Repository.of_run(view, None)
    except BadInput:
        return Repository.open(Path())
