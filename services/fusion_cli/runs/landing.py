"""One run's way onto its target: approval, a rebase if the target has moved, and shipping.

It keeps no state of its own. Each step is read from the lead's record and the clone, so it is safe to repeat.
"""

import argparse
import sys

from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.repository import traces
from fusion_cli.repository.repository import Repository
from fusion_cli.runs import follow_up
from fusion_cli.runs.following import to_its_end
from fusion_cli.shipping.commit import Authorship, SelectedCommit
from fusion_cli.shipping.destinations.forge import target_of
from fusion_cli.shipping.destinations.merge import check_clear, reverted
from fusion_cli.shipping.destinations.pull_request import requests_of
from fusion_cli.shipping.ship import ShipOptions, ask, relatives, ship, tell_defects
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.text import counted, one_line
from fusion_lead.views.words import wording
from fusion_workspace import diffs

_REBASES = 3  # for one run in one command, should others keep moving the target


async def landing_of(lead: client.Client, args: argparse.Namespace, name: str) -> "Landing":
    named = await lead.view(await lead.resolve(name))
    branch = args.target or named.origin.branch
    return Landing(args, await _line_of(lead, named.run, branch), named.run, branch)


async def _line_of(lead: client.Client, named: str, branch: str | None) -> list[RunView]:
    """The run that a person approved, and then each rebase that landing has made of it. `named` is any of them."""
    view = await lead.view(named)
    while view.follow_up and view.follow_up.landing:
        view = await lead.view(view.follow_up.run)
    line = [view]
    for view in line:
        rebases = [await lead.view(child.run) for child in view.children if child.follow_up == "rebase"]
        rebases = [child for child in rebases if _counts(child, view)]
        shipped = [child for child in rebases if child.shipments or child.replaced_by]
        wanted = [child for child in rebases if child.origin.branch == branch or child.run == named]
        line += (shipped or wanted)[-1:]
    return line


def _counts(child: RunView, parent: RunView) -> bool:
    """Whether a rebase is a landing's, and to be gone on from. One that was cut short is made again."""
    if not (child.follow_up and child.follow_up.landing) or child.state == "cancelled":
        return False
    if child.rejections and not child.selected:  # so is one that failed, once a person has closed it
        return False
    if child.rejections and any(each.at > child.rejections[-1].at for each in parent.approvals):
        return False  # or one that passed, once a person has approved the change again
    return child.state != "inconclusive" or bool(child.integration and child.integration.ran)


def _held(clone: Repository, branch: str, runs: list[RunView]) -> str | None:
    """The commit as which the branch has the change of these runs. Refuses one that it has reverted."""
    commits = traces.holding(clone, runs)
    gone = [commit for commit in commits if traces.is_undone(clone.git, commit, clone.head)]
    for commit in commits:
        # Only a copy that was made after the reverted ones brings the change back.
        if commit not in gone and not (gone and clone.git.line("rev-list", "-1", *gone, f"^{commit}", "--")):
            return commit
    if gone:
        raise Conflict(reverted(branch, gone[0]))
    return None


class Landing:
    def __init__(self, args: argparse.Namespace, line: list[RunView], named: str, branch: str | None) -> None:
        self._args, self.line, self._named, self._branch = args, line, named, branch
        self._approved: str | None = None  # the run that the person has approved in this command
        self._options = ShipOptions(args.to, remote=args.remote, target=args.target)

    @property
    def head(self) -> RunView:
        return self.line[-1]

    def clone(self) -> Repository:
        """It must have the run's base, or an approval could be carried into another project."""
        try:
            return Repository.of_run(self.head, self._args.repo)
        except BadInput as error:
            way = f"If the base is gone for good: `fusion rebase {self.head.run} --repo DIR`"
            raise BadInput(f"{error} {way}") from error

    def selected(self, named: str) -> bool:
        """Whether `--approve` names the commit of this run, or of one of its rebases."""
        return any(view.selected and view.selected.commit.startswith(named) for view in self.line)

    async def approve(self, lead: client.Client) -> None:
        """Take the approval that the person gave or can give now, so that they need not wait for each rebase."""
        head = self.head
        if head.state not in ("ready", "shipped") or head.replaced_by or not head.selected:
            return
        if any(map(head.selected.commit.startswith, self._args.approve)):
            if not head.approvals:
                tell_defects(head)
            await self._approve(lead, head.selected.commit)
        elif len(self.line) == 1 and not head.approvals:
            await self._ask(lead, "nobody has approved it")

    async def land(self) -> str:
        """Land the run, and say where it is. Raises with the way on if it has to be set aside."""
        asked = FollowUp("rebase", landing=True)
        asked, config = follow_up.with_config(asked, self.head, self._args.config, self._args.server)
        async with client.connect(self._args.server, config) as lead:
            self.line = await _line_of(lead, self._named, self._branch)
            if len(self.line) > 1:
                self.line[-1] = await to_its_end(lead, self.head, resume=True)
            for rebases in range(_REBASES + 1):
                clone, branch = self._target()
                if where := await self._landed(lead, clone, branch) or await self._merged(lead, clone, branch):
                    return where
                await self._require_approval(lead, landing=clone.head != self.head.base)
                if clone.head == self.head.base:
                    return await self._ship(lead, clone)
                if rebases < _REBASES:
                    await self._check_target(lead, clone, branch)
                    await self._rebase(lead, asked, clone)
        raise Conflict(f"{branch} keeps moving. Repeat this command to go on.")

    def _target(self) -> tuple[Repository, str]:
        """The clone as if the target were checked out, and its name. A request's target is the forge's branch."""
        clone, branch = self.clone(), self._branch
        if not branch:
            raise BadInput(f"run {self.head.run} did not start on a branch. Name one with --target.")
        refs = [f"refs/heads/{branch}"]
        if self._args.to == "pr":
            remote = target_of(clone, self._args.remote, self.head.origin.branch).remote
            refs.insert(0, f"refs/remotes/{remote}/{branch}")
        for ref in refs:
            if clone.git.attempt("show-ref", "--verify", "--quiet", ref).returncode == 0:
                return replace(clone.at(ref), branch=branch), branch
        raise BadInput(f"{clone.root}: there is no branch {branch}. Name another with --target.")

    async def _landed(self, lead: client.Client, clone: Repository, branch: str) -> str | None:
        """Where the target has the change, or what has replaced it."""
        head, later = self.head, self.line[0].replaced_by
        if later and all(view.run != later for view in self.line):
            if commit := _held(clone, branch, [await lead.view(later)]):
                return f"replaced by run {later}, which is already in {branch}, as {commit[:12]}"
            raise Conflict(f"it is replaced by run {later}. To land that: `fusion land {later}`")
        if not (commit := _held(clone, branch, self.line)):
            return None
        merging = self._args.to == "merge" and all(each.to == "merge" for each in head.shipments)
        if merging and head.approvals and head.state != "rejected" and commit == traces.version_of(clone, head):
            await self._ship(lead, clone)  # it finishes the record of a merge that was cut short
        return f"already in {branch}, as {commit[:12]}"

    async def _merged(self, lead: client.Client, clone: Repository, branch: str) -> str | None:
        """The request in which the forge has merged the change. Refuses one that is closed, or into another branch."""
        if self._args.to != "pr":
            return None
        head = self.head
        forge = target_of(clone, self._args.remote, head.origin.branch).forge
        pulls = [each.pull for each in requests_of(forge, [*await relatives(lead, head), head])]
        if pull := next((each for each in pulls if each.state == "open"), None):
            if pull.base.ref not in ("", branch) and not self._args.target:
                raise Conflict(f"{pull.html_url} is into {pull.base.ref}, and not {branch}. Name one with --target.")
            return None
        own = {each.target for view in self.line for each in view.shipments}
        ended = [each for each in pulls if each.html_url in own and each.base.ref in ("", branch)]
        if pull := next((each for each in ended if each.merged_at), None):
            return f"already in {pull.html_url}, which is merged"
        if ended and head.selected:
            afresh = f"run `fusion pick {head.run} {head.selected.entry}` and land that run"
            raise Conflict(f"{ended[-1].html_url} is closed. Reopen it there. Or, for a new one, {afresh}.")
        return None

    async def _require_approval(self, lead: client.Client, *, landing: bool) -> None:
        """See that the head may ship, or with `landing`, be rebased. The lead decides whether an approval carries."""
        head = self.head
        if head.state not in ("ready", "shipped"):
            reason = f": {head.reason}" if head.reason else ""
            way = "".join(f"\nTo {step.why}: {step.command}" for step in head.next[:1])
            if len(self.line) > 1 and not head.selected:
                way += f"\nTo rebase it afresh, close that run with `fusion reject {head.run}` and repeat this command."
            raise Conflict(f"run {head.run} is {wording.state_word(head)}{one_line(reason)}{way}")
        if objection := await self._objection(lead):
            await self._ask(lead, objection)
            return
        if any(each.landing or not landing for each in head.approvals):
            return
        why = "nobody has approved it"
        if head.approvals:
            why = "the target has moved, and its approval is for one commit alone"
        if len(self.line) > 1:
            try:
                self.line[-1] = await lead.carry(head.run)
                return
            except Conflict as refusal:
                why = f"it was rebased as run {head.run}, but {refusal}"
        await self._ask(lead, why)

    async def _objection(self, lead: client.Client) -> str | None:
        """What people have said since they approved a run that has shipped, whose approvals stay on record."""
        head = self.head
        if head.state != "shipped" or head.run == self._approved:
            return None
        since = max(each.at for each in head.approvals)
        for run in await relatives(lead, head):
            if run.follow_up and run.follow_up.kind == "revise" and run.created > since:
                return f"changes were asked for since it was approved, in run {run.run}"
            if run.selected and any(each.at > since for each in run.rejections):
                return f"run {run.run} of its family was rejected since it was approved"
        return None

    async def _ask(self, lead: client.Client, why: str) -> None:
        head = self.head
        assert head.selected
        commit = head.selected.commit
        way = f"Review it with `fusion diff {head.run}`, then repeat this command with --approve {commit[:12]}"
        if not (sys.stdin and sys.stdin.isatty()):
            raise Conflict(f"{why}. {way}")
        outcome.tell(f"\nRun {self.line[0].run}: {why}.")
        clone, pack = self.clone(), await lead.selected_pack(head.run)
        selection = SelectedCommit(clone, head, pack, Authorship(), verify=False)
        if not ask(head, selection, "land it, on a newer base too if the change stays the same"):
            raise Conflict(f"you did not approve it. `fusion reject {head.run}` closes it.")
        await self._approve(lead, commit)

    async def _approve(self, lead: client.Client, commit: str) -> None:
        by = client.local_user(self.clone().root)
        self.line[-1] = await lead.approve(self.head.run, commit, by=by, landing=True)
        self._approved = self.head.run

    async def _check_target(self, lead: client.Client, clone: Repository, branch: str) -> None:
        """Refuse a rebase that would be paid for in vain."""
        head = self.head
        if clone.has_commit(head.base) and not clone.git.line("rev-list", "-1", clone.head, f"^{head.base}", "--"):
            where = f"the remote's {branch}, as you last fetched it," if self._args.to == "pr" else branch
            raise Conflict(
                f"{where} is behind the run's base, {head.base[:12]}. Bring it up to date, and repeat this command. "
                f"To take the change without those commits: `fusion rebase {head.run} --onto {clone.head[:12]}`"
            )
        if self._args.to == "merge":
            check_clear(clone, branch, {file.path for file in diffs.parse(diffs.decode(await lead.diff(head.run)))})

    async def _rebase(self, lead: client.Client, asked: FollowUp, clone: Repository) -> None:
        head = self.head
        asked = await follow_up.with_base(asked, head, lead, clone)
        asked = await follow_up.with_files(asked, head, lead, clone.root)
        # With this key, a child that began and was never listed is found again.
        key = f"land-{head.run}-{clone.head}-{len(head.children)}"
        self.line.append(await lead.follow_up(head.run, asked, by=client.local_user(clone.root), key=key))
        outcome.tell(f"Run {head.run} is rebased onto {clone.head[:12]} as run {self.head.run}.")
        self.line[-1] = await to_its_end(lead, self.head, resume=False)

    async def _ship(self, lead: client.Client, clone: Repository) -> str:
        target = self._args.target if self._branch == self.head.origin.branch else self._branch
        delivery = await ship(lead, self.head, replace(self._options, repo=clone.root, target=target))
        assert delivery, "it is approved, so nobody was asked"
        for note in filter(None, (delivery.hooks, delivery.note)):
            outcome.tell(client.with_server(note, self._args.server))
        shipment, defects = delivery.shipment, len(self.head.known_defects)
        said = f"{'' if delivery.fresh else 'already '}in {shipment.target}, as {shipment.commit[:12]}"
        return f"{said}, with {counted(defects, 'known defect')}" if defects else said
