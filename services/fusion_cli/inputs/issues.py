"""An issue's title, text and comments, from GitHub or GitLab."""

import re
import sys
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli.forges import Api, github_api, gitlab_api
from fusion_cli.inputs.comments import Comment, by_writers
from fusion_cli.inputs.unseen import visible
from fusion_contracts.errors import BadInput
from fusion_contracts.text import one_line

_ADDRESS = re.compile(
    r"(?P<site>https://[\w.-]+(:\d+)?|http://(localhost|127\.0\.0\.1)(:\d+)?)/(?P<project>\w[\w.-]*(/\.?\w[\w.-]*)+)"
    r"/(?P<gitlab>-/)?(issues|work_items)/(?P<number>\d+)/?([?#].*)?",
    re.ASCII,
)


class _Issue(Struct, frozen=True):
    title: str
    body: str | None = None  # GitHub's word
    description: str | None = None  # GitLab's
    comments: int = 0  # how many, in GitHub's word
    user_notes_count: int = 0


def read_issue(address: str, environ: Mapping[str, str]) -> str:
    """The issue as text, which ends with its address."""
    if not (found := _ADDRESS.fullmatch(address)):
        raise BadInput(  # the address may hold a password, so it is not repeated
            "this address is not an issue's. Give https://HOST/OWNER/NAME/issues/N for GitHub, "
            "or https://HOST/GROUP/NAME/-/issues/N for GitLab, with no user or password in it."
        )
    site, project, number = found["site"].lower(), found["project"], found["number"]
    site = re.sub(r"//www\.(?=git(hub|lab)\.com$)", "//", site)
    if found["gitlab"]:
        variable, api = "GITLAB_TOKEN", _at(gitlab_api(environ), site, f"{site}/api/v4")
        root = urlsplit(api.url).path.removesuffix("api/v4")  # GitLab may be served from a folder
        home, notes = f"/projects/{quote(f'/{project}'.removeprefix(root), safe='')}", "notes"
    else:
        hosted = site == "https://github.com" or site.endswith(".ghe.com")
        usual = site.replace("//", "//api.") if hosted else f"{site}/api/v3"
        variable, api = "GITHUB_TOKEN", _at(github_api(environ), site, usual)
        home, notes = f"/repos/{project}", "comments"
    fix = f"Check the address, and that {variable} may read this project."
    if not api.token:
        fix = f"No token was sent. A private issue needs {variable}, and {api.setting} must lead to this host."
    api = api.under(home, f"{project}#{number}", dict.fromkeys((401, 403, 404), fix))
    issue = api.call("GET", f"/issues/{number}", _Issue)
    text = issue.body or issue.description or ""
    title, body = visible(issue.title.replace("<", "<\u200b")), visible(text)  # a title shows its comments
    if (title, body) != (issue.title, text):
        print("The issue has HTML comments or invisible letters. They were left out.", file=sys.stderr)
    said = []
    if issue.comments or (issue.user_notes_count and api.token):  # GitLab shows notes only to a token
        listed = sorted(api.listed(f"/issues/{number}/{notes}", Comment), key=lambda each: each.id)
        said = [f"A maintainer's comment:\n{each.text}" for each in by_writers(listed, api)]
    return "\n\n".join([one_line(title), body, *said, address[: found.end("number")]])


def _at(api: Api, site: str, usual: str) -> Api:
    """The site's API. It gets the token only if it is the one that the environment names."""
    own = api.url == usual or f"{api.url.lower()}/".startswith(f"{site}/")
    return api if own else replace(api, url=usual, token="")
