"""`--to pr`: opens a pull or merge request for `fusion/RUN`, or updates the one that the run's family has open."""

from msgspec import Struct

from fusion_cli.shipping.apis.github import GitHub, Pull
from fusion_cli.shipping.apis.gitlab import GitLab
from fusion_cli.shipping.destinations.destination import Delivery, Shipping
from fusion_cli.shipping.destinations.forge import target_of
from fusion_cli.shipping.destinations.push import Push
from fusion_cli.shipping.summary import body, rewritten, title
from fusion_cli.shipping.template import filled, template
from fusion_contracts.api.requests import Shipment
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Conflict


class Request(Struct, frozen=True):
    """A request that a run of the family opened."""

    pull: Pull
    branch: str
    shipped: dict[str, RunView]  # by each commit that went into it, the run


def requests_of(forge: GitHub | GitLab, family: list[RunView]) -> list[Request]:
    """The forge is asked about every run, since a command may die between opening a request and recording it."""
    shipped: dict[str, dict[str, RunView]] = {}
    for run in family:
        for each in run.shipments:
            shipped.setdefault(each.target, {})[each.commit] = run
    found = []
    for run in family:
        if run.selected:
            branch = f"fusion/{run.run}"
            own = dict.fromkeys([run.selected.commit, *(each.commit for each in run.shipments)], run)
            found += [Request(pull, branch, shipped.get(pull.html_url, own)) for pull in forge.pulls(branch)]
    return found


class PullRequest:
    def __init__(self, order: Shipping, relatives: list[RunView]) -> None:
        self._order = order
        self._relatives = relatives  # the other runs of its family, the last to change at the end
        target = target_of(order.repository, order.remote, order.view.origin.branch)
        self._forge = target.forge
        self._push = Push(order, target.remote if target.is_parent else None)

    def describe(self) -> str:
        if earlier := [each.target for run in self._relatives for each in run.shipments if each.to == "pr"]:
            return f"update {earlier[-1]}, or open a {self._forge.noun} if that is closed"
        return f"open a {self._forge.noun} on {self._forge.repository}"

    def deliver(self) -> Delivery:
        view = self._order.view
        # Asked first, so that a bad token is found before anything is pushed.
        requests = requests_of(self._forge, [*self._relatives, view])
        own = {each.target: each for each in view.shipments if each.to == "pr"}
        if request := next((each for each in requests if each.pull.html_url in own), None):
            return self._again(view, request, own[request.pull.html_url])
        request = next((each for each in requests if each.pull.state == "open"), None)
        if request and request.branch != self._order.branch:
            return self._update(view, request)
        pushed = self._push.deliver()
        commit = pushed.shipment.commit
        pull = request.pull if request else self._open(view, commit)
        note = self._successor(view, requests[-1]) if requests and not request else ""
        return Delivery(Shipment("pr", pull.html_url, commit), pushed.fresh or not request, note, self._forge.noun)

    def _again(self, view: RunView, request: Request, shipment: Shipment) -> Delivery:
        """A repeat changes nothing, and least of all takes back what a later run put there."""
        assert view.selected
        url, afresh = request.pull.html_url, f"run `fusion pick {view.run} {view.selected.entry}` and ship that run."
        if request.pull.state != "open":
            way = "" if request.pull.merged_at else f" Reopen it there. Or, for a new one, {afresh}"
            return Delivery(shipment, False, f"{url} is {_fate(request.pull)}.{way}", self._forge.noun)
        tip = self._push.remote_tip(request.branch) if len(request.shipped) > 1 else ""
        if tip != shipment.commit and (later := request.shipped.get(tip)):
            raise Conflict(
                f"{url} now holds the change of run {later.run}, so it was left alone. To go back to this change, "
                + afresh
            )
        return Delivery(shipment, False, "", self._forge.noun)

    def _update(self, view: RunView, request: Request) -> Delivery:
        order, url, branch = self._order, request.pull.html_url, request.branch
        selected = [run.selected.commit for run in (*self._relatives, view) if run.selected]
        commit = self._push.replace(branch, [*selected, *request.shipped], url)
        moved = (
            view.origin.branch if all(r.origin.branch != view.origin.branch for r in request.shipped.values()) else None
        )
        description = rewritten(request.pull.body, body(view, commit))
        self._forge.update_pull(request.pull, body=description, target=order.target or moved)
        note = f"Updated the open {self._forge.noun} of this run's family, on the branch {branch}."
        if commit in selected and (before := list(request.shipped)[-1]) not in selected:
            note += f" Its commit is now Fusion's own, without the author, message or signature of {before[:12]}."
        return Delivery(Shipment("pr", url, commit), True, note, self._forge.noun)

    def _successor(self, view: RunView, request: Request) -> str:
        """Why the family gets another request."""
        note = f"{request.pull.html_url} is {_fate(request.pull)}, so this is a new {self._forge.noun}."
        if request.pull.merged_at and any(run.base == view.base for run in request.shipped.values()):
            note += (
                f" Its base is from before that merge. To test it on what was merged, pull, run "
                f"`fusion rebase {view.run}`, and ship that run: it updates this request."
            )
        return note

    def _open(self, view: RunView, commit: str) -> Pull:
        order = self._order
        message = order.repository.git.run("cat-file", "commit", commit).partition(b"\n\n")[2]
        own = order.selection.own_words
        words = (own or "").strip().partition("\n")[2].strip()
        form = template(order.repository.git, view.base, gitlab=isinstance(self._forge, GitLab))
        try:
            return self._forge.open_pull(
                branch=order.branch,
                target=order.target or view.origin.branch or self._forge.default_branch(),
                title=title(message.decode(errors="replace"), persons=bool(own) or not view.drafted_by),
                body=filled(form, f"{words}\n\n{body(view, commit)}"),
            )
        except BadInput:
            # Someone in another clone may have opened it a moment ago.
            if pull := next((each for each in self._forge.pulls(order.branch) if each.state == "open"), None):
                return pull
            raise


def _fate(pull: Pull) -> str:
    return "merged" if pull.merged_at else pull.state
