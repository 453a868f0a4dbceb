"""The repository on a forge where a run's request belongs: the one that is pushed to, or its upstream."""

import os

from msgspec import Struct

from fusion_cli.forges import host_of
from fusion_cli.repository.repository import Repository
from fusion_cli.shipping.apis.github import GitHub
from fusion_cli.shipping.apis.gitlab import GitLab, on_gitlab
from fusion_cli.shipping.destinations.push import remote_of
from fusion_workspace.git.process import Git


class Target(Struct, frozen=True):
    """Where a request goes."""

    remote: str
    forge: GitHub | GitLab
    is_parent: bool = False  # the forge says that the remote which gets the branch is a fork of this one


def target_of(repository: Repository, named: str | None, branch: str | None) -> Target:
    """A person may have `named` the remote that gets the request's branch. `branch` is the local one to merge into."""
    git, remote = repository.git, remote_of(repository, named)
    address = _address(git, remote)
    kind = GitLab if on_gitlab(address, os.environ) else GitHub
    own = kind(address, os.environ)
    tracked = git.line("config", f"branch.{branch}.remote", ok=(0, 1)) if branch else ""
    for other in dict.fromkeys([tracked] if named else [tracked, "upstream"]):
        theirs = _address(git, other) if other not in ("", ".", remote) else ""
        if not theirs or host_of(theirs) != host_of(address):
            continue
        upstream = kind(theirs, os.environ, fork=own.repository)
        # A private copy of a public project may have an `upstream` too, which must hear nothing of its work.
        is_parent = own.parent() == upstream.repository.lower()
        if is_parent or (other == tracked and not named):
            return Target(other, upstream, is_parent)
    return Target(remote, own)


def _address(git: Git, remote: str) -> str:
    """As it is written, since `url.*.insteadOf` may turn it into a mirror's."""
    return git.line("config", f"remote.{remote}.url", ok=(0, 1))
