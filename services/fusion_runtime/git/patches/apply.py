"""Applies a patch to an index."""

from fusion_runtime.git.errors import BadEntry, GitFailed
from fusion_runtime.git.objects import Listing
from fusion_runtime.git.process import Git


def apply(git: Git, tree: Listing, patch: bytes) -> str:
    try:
        if patch.strip():
            git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
    except GitFailed as error:
        raise BadEntry(f"the patch does not apply: {error.reason}") from error
    return ""
