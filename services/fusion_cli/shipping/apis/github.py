"""The calls to GitHub's API that a pull request takes."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fusion_cli.forges import GITHUB_HOSTS, github_api, host_of
from fusion_cli.inputs.comments import Comment, by_writers
from fusion_contracts.api.requests import LineComment
from fusion_contracts.errors import BadInput

_NAME = re.compile(r"(?:^|[/:])(\w[\w.-]*/[\w.-]+?)(?:\.git)?/*$", re.ASCII)
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    pageInfo { hasNextPage endCursor }
} } } }"""
_FIXES = {
    401: "Check GITHUB_TOKEN or GH_TOKEN.",
    403: "The token needs write access to pull requests, and may have reached its rate limit.",
    404: "Check that the token can see this repository.",
    422: "Check that the target branch is on GitHub, or name another with --target.",
}


class Side(msgspec.Struct, frozen=True):
    ref: str = ""


class Pull(msgspec.Struct, frozen=True):
    """A pull request, or a merge request in the same terms."""

    html_url: str
    state: str  # "open", or else closed
    number: int = 0
    body: str | None = None
    merged_at: str | None = None
    base: Side = Side()  # the branch that it is into


class _Parent(msgspec.Struct, frozen=True):
    full_name: str


class _About(msgspec.Struct, frozen=True):
    default_branch: str
    parent: _Parent | None = None


class GitHub:
    noun = "pull request"

    def __init__(self, address: str, environ: Mapping[str, str], fork: str | None = None) -> None:
        """Find the repository from the remote's `address`. That may hold a password, so no message repeats it.

        `fork` is the repository that has the requests' branches, if that is another.
        """
        api = github_api(environ)
        if not api.named and host_of(address) not in GITHUB_HOSTS:
            raise BadInput(
                "the remote is on neither github.com nor gitlab.com. For your own server or an SSH alias, set "
                "GITLAB_HOST, or GITHUB_API_URL (https://HOST/api/v3, or https://api.github.com). "
                "For another forge, use `--to push`."
            )
        if not api.token:
            raise BadInput("a pull request needs a token in GITHUB_TOKEN or GH_TOKEN. `gh auth token` prints yours.")
        named = _NAME.search(address)
        if not named:
            raise BadInput("the remote's address does not end in OWNER/NAME. Name a GitHub remote with --remote.")
        self.repository = named[1]
        self._api = api.under(f"/repos/{self.repository}", self.repository, _FIXES)
        self._fork = fork
        self._owner = (fork or self.repository).partition("/")[0]  # of the branches

    def parent(self) -> str | None:
        """The repository that this is a fork of, in lower case."""
        parent = self._api.call("GET", "", _About).parent
        return parent.full_name.lower() if parent else None

    def default_branch(self) -> str:
        return self._api.call("GET", "", _About).default_branch

    def pulls(self, branch: str) -> list[Pull]:
        return self._api.call("GET", "/pulls", list[Pull], params={"head": f"{self._owner}:{branch}", "state": "all"})

    def open_pull(self, *, branch: str, target: str, title: str, body: str) -> Pull:
        head = f"{self._owner}:{branch}" if self._fork else branch
        return self._api.call("POST", "/pulls", Pull, json={"head": head, "base": target, "title": title, "body": body})

    def update_pull(self, pull: Pull, *, body: str, target: str | None) -> None:
        sent = {"body": body} | ({"base": target} if target else {})
        self._api.call("PATCH", f"/pulls/{pull.number}", Pull, json=sent)

    def review(self, pull: Pull, commit: str) -> tuple[list[str], list[LineComment]]:
        """What writers have said of this commit as a whole, and their comments in threads that are not resolved."""
        reviews = self._api.listed(f"/pulls/{pull.number}/reviews", Comment)
        comments = self._api.listed(f"/pulls/{pull.number}/comments", Comment)
        resolved = self._resolved(pull) if comments else set()
        said = [
            each for each in reviews if each.commit_id == commit and each.state in ("COMMENTED", "CHANGES_REQUESTED")
        ]
        said += [each for each in comments if (each.in_reply_to_id or each.id) not in resolved]
        kept = by_writers(said, self._api)
        on_lines = [
            LineComment(each.path, each.line, "old" if each.side == "LEFT" else "new", each.text)
            for each in kept
            if each.path
        ]
        return [each.text for each in kept if not each.path], on_lines

    def _resolved(self, pull: Pull) -> set[int]:
        """The first comment of each resolved thread. Only the GraphQL API knows which those are."""
        graph = replace(self._api, url=self._api.url.removesuffix("/v3"), home="")
        owner, name = self.repository.split("/")
        asked = {"owner": owner, "name": name, "number": pull.number, "after": None}
        resolved: set[int] = set()
        while True:
            answer = graph.call("POST", "/graphql", dict[str, Any], json={"query": _THREADS, "variables": asked})
            try:
                threads = answer["data"]["repository"]["pullRequest"]["reviewThreads"]
                ended = [thread["comments"]["nodes"][0] for thread in threads["nodes"] if thread["isResolved"]]
                resolved.update(int(first["fullDatabaseId"]) for first in ended)
                if not threads["pageInfo"]["hasNextPage"]:
                    return resolved
                asked["after"] = threads["pageInfo"]["endCursor"]
            except (LookupError, TypeError):
                raise BadInput(f"GitHub did not say which threads are resolved. {_FIXES[404]}") from None
