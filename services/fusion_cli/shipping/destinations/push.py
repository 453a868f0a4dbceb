"""`--to push`: the branch `fusion/RUN`, here and on a remote."""

import shlex

from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.destinations.branch import Branch
from fusion_cli.shipping.destinations.destination import Delivery, Shipping
from fusion_contracts.api.requests import Shipment
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.text import counted, one_line
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.process import reason_in

# Spelled out, because the user's config may ask for tags and submodules, which nobody approved.
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")


class Push:
    def __init__(self, order: Shipping, parent: str | None = None) -> None:
        """`parent` is the remote that this one is a fork of. The commits that it has count as published."""
        self._order, self._parent = order, parent
        self._branch = Branch(order)
        self.remote = remote_of(order.repository, order.remote)
        if not any(each.to in ("push", "pr") for each in order.view.shipments):
            self._check_base_is_published()

    def describe(self) -> str:
        return f"push {self._order.branch} to {self.remote}"

    def deliver(self) -> Delivery:
        order = self._order
        # The commit is named, and not the branch, which may have gained work that nobody approved.
        commit = self._branch.deliver().shipment.commit
        shipment = Shipment("push", f"{self.remote}/{order.branch}", commit)
        if (fresh := self._send(commit, order.branch)) is not None:
            return Delivery(shipment, fresh)
        if shipment in order.view.shipments:
            return Delivery(shipment, fresh=False)  # people have built on it since
        raise Conflict(
            f"{shipment.target} already holds other commits, and Fusion never forces a push. Look at them with "
            f"`git fetch {self.remote} {order.branch}`; if they can go, delete that branch and ship again."
        )

    def replace(self, branch: str, shipped: list[str], request: str) -> str:
        """Put the commit on a relative's remote branch, in place of one that Fusion `shipped` there and no other."""
        order, tip = self._order, self.remote_tip(branch)
        commit = self._branch.deliver().shipment.commit
        if tip and order.repository.has_commit(tip) and order.selection.version_under(tip) == commit:
            return commit  # it is there, perhaps under a colleague's commits
        # With a lease, the remote refuses if the branch has moved since we looked.
        if (
            tip in ("", *shipped)
            and self._send(commit, branch, f"--force-with-lease=refs/heads/{branch}:{tip}") is not None
        ):
            return commit
        remote = shlex.quote(self.remote)
        raise Conflict(
            f"{self.remote}/{branch} has commits that Fusion did not ship, so {request} was left alone. To keep them "
            f"on top of this change, run `git fetch {remote} && git rebase --onto {order.branch} {shipped[-1][:12]} "
            f"{remote}/{branch} && git push --force-with-lease {remote} HEAD:{branch}`, and ship again. "
            "Or close that request, and ship again to open another."
        )

    def remote_tip(self, branch: str) -> str:
        """Where a branch of the remote is; empty if it has none."""
        ref = f"refs/heads/{branch}"
        try:
            listed = self._order.repository.git.line("ls-remote", "--", self.remote, ref)
        except GitFailed as error:
            raise BadInput(f"git could not read {self.remote}: {error.reason}. Nothing was pushed.") from error
        return next((line.split()[0] for line in listed.splitlines() if line.split()[1] == ref), "")

    def _check_base_is_published(self) -> None:
        """A push takes the commit's whole history along, and only the commit was approved."""
        order, git = self._order, self._order.repository.git
        tracked = [f"--remotes={remote}" for remote in (self.remote, self._parent) if remote]
        if not git.line("rev-list", "-1", order.view.base, "--not", *tracked, "--"):
            return
        try:
            listed = git.line("ls-remote", "--", git.line("remote", "get-url", "--push", "--", self.remote))
        except GitFailed as error:
            raise BadInput(f"git could not push to {self.remote}: {error.reason}. Nothing was pushed.") from error
        tips = "".join(f"^{line.split()[0]}\n" for line in listed.splitlines()).encode()
        walk = ("rev-list", "--oneline", "--ignore-missing", "--stdin", order.view.base, "--not", *tracked, "--")
        if not (unpushed := git.run(*walk, stdin=tips).decode(errors="replace").strip()):
            return
        commits, remote = unpushed.split("\n"), shlex.quote(self.remote)
        refspec = shlex.quote(
            f"{order.view.base[:12]}:refs/heads/{order.target or order.view.origin.branch or 'BRANCH'}"
        )
        raise Conflict(
            f"nothing was pushed: the run's base has {counted(len(commits), 'unpushed commit')} that would be "
            f"published too, up to {one_line(commits[0])}. If that is meant, run `git push {remote} {refspec}` and "
            f"ship again. If not, `git fetch {remote}`, and move the change to a branch that is there with "
            f"`fusion rebase {order.view.run} --onto BRANCH`."
        )

    def _send(self, commit: str, branch: str, *options: str) -> bool | None:
        """Whether the push changed the branch. None if other commits are in its way."""
        self._check_base_is_published()
        order = self._order
        done = order.repository.git.attempt(*_PUSH, *options, "--", self.remote, f"{commit}:refs/heads/{branch}")
        outcomes = [line.split("\t") for line in done.stdout.decode(errors="replace").splitlines() if "\t" in line]
        if done.returncode == 0:
            return any(outcome[0] != "=" for outcome in outcomes)
        refusal = one_line(" ".join(outcome[-1] for outcome in outcomes if outcome[0] == "!"))
        if refusal.startswith("[rejected]"):
            return None
        reason = "; ".join(filter(None, [refusal, reason_in(done.stderr)])).rstrip(".")
        raise BadInput(
            f"git could not push to {self.remote}: {reason}. "
            f"The commit is on the local branch {order.branch}; ship again once that is put right."
        )


def remote_of(repository: Repository, named: str | None) -> str:
    """The remote's name. An address could hold a password, and it would go into the run's record."""
    git, root = repository.git, repository.root
    remotes = git.line("remote").splitlines()
    if not remotes:
        raise BadInput(f"{root}: the repository has no remote. Add one with `git remote add origin ADDRESS`.")
    preferred = git.line("config", "remote.pushDefault", ok=(0, 1))
    remote = named or preferred or (remotes[0] if len(remotes) == 1 else "origin")
    if remote not in remotes:
        raise BadInput(f"{root}: name one of the repository's remotes with --remote: {', '.join(remotes)}.")
    return remote
