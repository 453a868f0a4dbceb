"""`--to merge`: fast-forwards a local branch that still stands at the base."""

import shlex
from collections.abc import Collection
from pathlib import Path

from fusion_cli.repository import traces
from fusion_cli.repository.git import users_git
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.destinations.destination import Delivery, Shipping
from fusion_cli.shipping.destinations.operations import check_at_rest
from fusion_contracts.api.requests import Shipment
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.text import clip
from fusion_workspace.git.errors import GitFailed

# Spelled out, because the user's config may ask for a stash or a squash. git overwrites ignored files by default.
_FAST_FORWARD = ("merge", "--ff-only", "--quiet", "--no-autostash", "--no-squash", "--no-overwrite-ignore")


class Merge:
    def __init__(self, order: Shipping) -> None:
        self._order = order
        started_on = order.view.origin.branch
        target = order.target or (started_on if started_on and order.tip(started_on) else order.repository.branch)
        if not target:
            raise BadInput(f"{order.repository.root}: HEAD is on no branch. Name the one to merge into with --target.")
        self._target = target
        self._held()

    def run_hooks(self) -> None:
        """As on the target, since a hook may forbid commits there."""
        if not self._held():
            self._order.selection.run_hooks(self._order.earlier(), self._target)

    def describe(self) -> str:
        return f"fast-forward {self._target}"

    def deliver(self) -> Delivery:
        if held := self._held():
            return Delivery(Shipment("merge", self._target, held), fresh=False)
        order, ref = self._order, f"refs/heads/{self._target}"
        commit = order.version()
        worktree = _worktree(order.repository, self._target)
        try:
            if worktree:
                users_git(worktree).run(*_FAST_FORWARD, commit)
            else:
                order.repository.git.run("update-ref", "-m", "fusion ship", ref, commit, order.view.base)
        except GitFailed as error:
            raise Conflict(
                f"{worktree or order.repository.root}: {self._target} was not changed. git says: {error.reason}. "
                f"Move local changes out of the way with `git stash --include-untracked`, and ship again. "
                f"If you commit them instead, {self._rerun()}"
            ) from error
        return Delivery(Shipment("merge", self._target, commit), fresh=True)

    def _held(self) -> str | None:
        """The version of the commit that the target has already. Without one, the target must be at the base."""
        order, target = self._order, self._target
        tip = order.tip(target)
        if not tip:
            raise BadInput(f"{order.repository.root}: there is no branch {target}. Name another with --target.")
        check_at_rest(order.repository, target)
        if tip == order.view.base:
            return None
        held = order.selection.version_under(tip)
        if not held:
            raise Conflict(
                f"{order.repository.root}: {target} has moved from the run's base {order.view.base[:12]} to "
                f"{tip[:12]}, and the evidence holds for that base alone. To go on, {self._rerun()}"
            )
        if traces.is_undone(order.repository.git, held, tip):
            raise Conflict(f"{order.repository.root}: {reverted(target, held)}")
        if not order.selection.fits(held):
            raise Conflict(
                f"{order.repository.root}: {target} already has this change as {held[:12]}, with another message or "
                "signature. Fusion never rewrites a branch; use `git commit --amend` if you have not pushed it."
            )
        return held

    def _rerun(self) -> str:
        view = self._order.view
        onto = "" if self._target == view.origin.branch else f" --onto {shlex.quote(self._target)}"
        rebase = f"test the change on the new base with `fusion rebase {view.run}{onto}`, and ship that run"
        return f"{rebase}. `fusion land {view.run}{onto.replace('--onto', '--target', 1)}` does both."


def reverted(branch: str, commit: str) -> str:
    return f"{branch} had it as {commit[:12]}, which was reverted. Revert that revert."


def check_clear(repository: Repository, branch: str, paths: Collection[str]) -> None:
    """Refuse if a change to these paths could not be merged into the branch now."""
    check_at_rest(repository, branch)
    worktree = _worktree(repository, branch)
    if worktree and (edited := [path for path in Repository.open(worktree).uncommitted() if path in paths]):
        raise Conflict(
            f"{worktree} has uncommitted changes to {clip(', '.join(edited), 300)}, which this run changes too. "
            "Commit them, or run `git stash --include-untracked`, and repeat this command."
        )


def _worktree(repository: Repository, branch: str) -> Path | None:
    """Where the branch is checked out."""
    path = repository.git.line("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    return Path(path) if path and Path(path).is_dir() else None
