"""The calls to GitLab's REST API that a merge request takes."""

import re
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import quote, urlsplit

import msgspec

from fusion_cli.forges import GITHUB_HOSTS, GITLAB_HOSTS, Api, github_api, gitlab_api, host_of
from fusion_cli.inputs.comments import Comment, Position, by_writers
from fusion_cli.shipping.apis.github import Pull, Side
from fusion_contracts.api.requests import LineComment
from fusion_contracts.errors import BadInput

_PATH = re.compile(r"(?:[a-z+]+://[^/]+|[^/:]+:)/*((?:\w[\w.-]*/)+[\w.-]+?)(?:\.git)?/*", re.ASCII)
_TARGET = "Check that the target branch is on GitLab, or name another with --target."
_FIXES = {
    400: _TARGET,
    401: "Check GITLAB_TOKEN, and that GITLAB_HOST is the server that issued it.",
    403: "The token needs the scope `api` and the role Developer. A CI job's own token cannot open merge requests.",
    404: "Check that the token can see this project.",
    422: _TARGET,
}


class _Project(msgspec.Struct, frozen=True):
    id: int
    path_with_namespace: str = ""
    default_branch: str | None = None
    forked_from_project: "_Project | None" = None


class _Discussion(msgspec.Struct, frozen=True):
    notes: list[Comment]
    individual_note: bool = False  # a plain comment, which nobody can resolve


class _MergeRequest(msgspec.Struct, frozen=True):
    iid: int
    web_url: str
    state: str
    source_project_id: int | None
    description: str | None = None
    merged_at: str | None = None
    target_branch: str = ""

    def as_pull(self) -> Pull:
        state = "open" if self.state == "opened" else self.state
        return Pull(self.web_url, state, self.iid, self.description, self.merged_at, Side(self.target_branch))


def on_gitlab(address: str, environ: Mapping[str, str]) -> bool:
    """Whether a remote is on GitLab: by its host, or else, as for an SSH alias, by the only forge that is named."""
    host = host_of(address)
    if host in GITHUB_HOSTS + GITLAB_HOSTS:
        return host in GITLAB_HOSTS
    api = gitlab_api(environ)
    return api.named and (host == host_of(api.url) or not github_api(environ).named)


class GitLab:
    noun = "merge request"

    def __init__(self, address: str, environ: Mapping[str, str], fork: str | None = None) -> None:
        """Find the project from the remote's `address`. That may hold a password, so no message repeats it.

        `fork` is the project that has the requests' branches, if that is another.
        """
        self._api = api = gitlab_api(environ)
        server = host_of(api.url)
        if host_of(address) in GITLAB_HOSTS and server not in GITLAB_HOSTS and api.setting != "GITLAB_API_URL":
            raise BadInput(
                f"the remote is on gitlab.com, and {api.setting} says that GITLAB_TOKEN is for {server}. "
                "Set GITLAB_HOST=gitlab.com and a token of that server, or name another remote with --remote."
            )
        if not api.token:
            raise BadInput(f"a merge request needs a token of {server} in GITLAB_TOKEN, with the scope `api`.")
        named = _PATH.fullmatch(address)
        if not named:
            raise BadInput("the remote's address does not end in GROUP/NAME. Name a GitLab remote with --remote.")
        # A server under https://HOST/gitlab has that folder in its web addresses, and not in its SSH ones.
        folder = urlsplit(api.url).path.removesuffix("api/v4").lstrip("/") if address.startswith("http") else ""
        self.repository = named[1].removeprefix(folder)
        self._fork = fork

    def parent(self) -> str | None:
        """The project that this is a fork of, in lower case."""
        parent = self._project.forked_from_project
        return parent.path_with_namespace.lower() if parent else None

    def default_branch(self) -> str:
        if not self._project.default_branch:
            raise BadInput(f"{self.repository} has no default branch. Name the one to merge into with --target.")
        return self._project.default_branch

    def pulls(self, branch: str) -> list[Pull]:
        asked = {"source_branch": branch, "state": "all"}
        found = self._of(self._project).call("GET", "/merge_requests", list[_MergeRequest], params=asked)
        # A fork's branch may have the same name.
        return [each.as_pull() for each in found if each.source_project_id == self._source.id]

    def open_pull(self, *, branch: str, target: str, title: str, body: str) -> Pull:
        sent = {"source_branch": branch, "target_branch": target, "title": title, "description": body}
        into = {"target_project_id": self._project.id} if self._fork else {}
        return self._of(self._source).call("POST", "/merge_requests", _MergeRequest, json=sent | into).as_pull()

    def update_pull(self, pull: Pull, *, body: str, target: str | None) -> None:
        sent = {"description": body} | ({"target_branch": target} if target else {})
        self._of(self._project).call("PUT", f"/merge_requests/{pull.number}", _MergeRequest, json=sent)

    def review(self, pull: Pull, commit: str) -> tuple[list[str], list[LineComment]]:
        """Writers' notes in threads that are not resolved: those on the whole, and those on a file or a line."""
        api = self._of(self._project)
        threads = api.listed(f"/merge_requests/{pull.number}/discussions", _Discussion)
        notes = [note for thread in threads if not thread.individual_note for note in thread.notes if not note.resolved]
        general, on_lines = [], []
        for note in by_writers(notes, api):
            place = note.position
            if not isinstance(place, Position) or not place.new_path:
                general.append(note.text)
                continue
            # A line of an earlier commit is another line in this one.
            line = place.new_line or place.old_line if place.head_sha == commit else None
            on_lines.append(LineComment(place.new_path, line, "new" if place.new_line else "old", note.text))
        return general, on_lines

    @cached_property
    def _source(self) -> _Project:
        return self._find(self._fork) if self._fork else self._project

    @cached_property
    def _project(self) -> _Project:
        return self._find(self.repository)

    def _find(self, project: str) -> _Project:
        """Later calls use its number: the old path of a project that has moved can be read, and not written to."""
        return self._api.under(f"/projects/{quote(project, safe='')}", project, _FIXES).call("GET", "", _Project)

    def _of(self, project: _Project) -> Api:
        return self._api.under(f"/projects/{project.id}", self.repository, _FIXES)
