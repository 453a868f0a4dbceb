"""The REST APIs of GitHub and GitLab: where each is, which token it gets, and one call.

A token goes to the forge's public host, or to the one that the environment names. A remote's or an issue's address
only chooses between the forges, so it cannot draw a token to itself.
"""

import re
from collections.abc import Mapping
from itertools import count
from types import GenericAlias
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec
from msgspec.structs import replace

from fusion_contracts.confidential import Confidential
from fusion_contracts.errors import BadInput, Unavailable
from fusion_contracts.text import clip, one_line

T = TypeVar("T")

GITHUB_HOSTS = ("github.com", "ssh.github.com", "www.github.com")
GITLAB_HOSTS = ("gitlab.com", "altssh.gitlab.com", "www.gitlab.com")
_PAGE = 100
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([^/:]+)[:/]")


class Denied(BadInput):
    """The forge has no such thing, or none for this token."""


class Api(Confidential, frozen=True):
    name: str
    url: str
    setting: str  # the variable that moves `url`
    named: bool  # whether it did
    token: str  # empty without one
    headers: Mapping[str, str] = {}
    home: str = ""
    about: str = ""
    fixes: Mapping[int, str] = {}

    def under(self, home: str, about: str, fixes: Mapping[int, str]) -> "Api":
        """The API for the paths under `home`. An error names `about`, and the fix for its status."""
        return replace(self, home=home, about=about, fixes=fixes)

    def call(self, method: str, path: str, shape: type[T], **sent: Any) -> T:
        # Not GitLab's PRIVATE-TOKEN: on a redirect, httpx2 keeps only this header from another host.
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        headers = {"User-Agent": "fusion-tournament", **self.headers, **token}
        url = self.url + self.home + path
        try:
            answer = httpx2.request(method, url, headers=headers, timeout=30, follow_redirects=True, **sent)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise BadInput(f"{self.url} cannot be reached: {error}. Check the network and {self.setting}.") from error
        if answer.is_error:
            said = f"{self.name} answered {answer.status_code} for {self.about}: {self._complaint(answer)}."
            if answer.is_server_error:
                raise Unavailable(f"{said} Try again in a while.")
            if "rate limit" in said.lower():  # for which GitHub may answer 403
                raise BadInput(f"{said} Try again in a while.")
            kind = Denied if answer.status_code in (403, 404) else BadInput
            raise kind(f"{said} {self.fixes.get(answer.status_code, '')}".rstrip())
        try:
            return msgspec.json.decode(answer.content, type=shape)
        except msgspec.DecodeError as error:
            problem = f"{self.url} does not answer as {self.name} does ({error}). Check {self.setting}."
            raise BadInput(problem) from error

    def listed(self, path: str, shape: type[T]) -> list[T]:
        """Every item of a list that comes in pages."""
        items: list[T] = []
        pages: Any = GenericAlias(list, shape)
        for page in count(1):
            more = self.call("GET", path, pages, params={"per_page": _PAGE, "page": page})
            items += more
            if len(more) < _PAGE:
                break
        return items

    def _complaint(self, answer: httpx2.Response) -> str:
        try:
            said = answer.json()
            details = [each.get("message") or f"{each['field']} is {each['code']}" for each in said.get("errors", [])]
            text = _flat([said.get("message") or said.get("error_description") or said["error"], *details])
        except (ValueError, KeyError, TypeError, AttributeError):
            text = answer.reason_phrase
        return clip(one_line(text.replace(self.token, "[token]") if self.token else text), 500).rstrip(".")


def github_api(environ: Mapping[str, str]) -> Api:
    named = environ.get("GITHUB_API_URL", "")
    url = _safe(named or "https://api.github.com", "GITHUB_API_URL")
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    return Api("GitHub", url, "GITHUB_API_URL", bool(named), _token(environ, "GITHUB_TOKEN", "GH_TOKEN"), headers)


def gitlab_api(environ: Mapping[str, str]) -> Api:
    """`GITLAB_HOST` is glab's variable, and GitLab's own CI sets `CI_API_V4_URL`."""
    setting = next((name for name in ("GITLAB_API_URL", "GITLAB_HOST", "CI_API_V4_URL") if environ.get(name)), "")
    url = environ[setting].strip() if setting else "https://gitlab.com"
    url = _safe(url if "://" in url else f"https://{url}", setting).removesuffix("/api/v4") + "/api/v4"
    return Api("GitLab", url, setting or "GITLAB_HOST", bool(setting), _token(environ, "GITLAB_TOKEN"))


def host_of(address: str) -> str:
    """The host of a URL or of git's `user@host:path`. A local path has none."""
    found = _HOST.match(address)
    return found[1].lower() if found and not address.startswith("file:") else ""


def _token(environ: Mapping[str, str], *names: str) -> str:
    name = next((name for name in names if environ.get(name, "").strip()), "")
    token = environ[name].strip() if name else ""
    if not re.fullmatch(r"[!-~]*", token):
        raise BadInput(f"{name} holds a space or another character that no token has. Set it to the token alone.")
    return token


def _safe(url: str, setting: str) -> str:
    try:
        safe = url.startswith("https://") or (url.startswith("http://") and urlsplit(url).hostname in _LOOPBACK)
    except ValueError:
        safe = False
    if not safe:
        raise BadInput(f"{setting} must start with https://, so that your token is not sent in the clear.")
    return url.rstrip("/")


def _flat(said: object) -> str:
    """A complaint in a line. GitLab's is text, a list, or lists by field."""
    if isinstance(said, dict):
        return "; ".join(f"{name} {_flat(problems)}" for name, problems in said.items())
    return "; ".join(map(_flat, said)) if isinstance(said, list) else str(said)
