"""A judge's `base_url`, taken apart. Client libraries append to it, which breaks a query and repeats a version."""

import re
from urllib.parse import parse_qs, parse_qsl, quote, urlencode, urlsplit

from msgspec import Struct

_ROUTE = re.compile(r"/(chat/completions|responses|(?<=/v1/)messages)$")  # portals show the address with its route
_VERSION = re.compile(r"/(v\d+(?:(?:alpha|beta)\d*)?)$")


class Address(Struct, frozen=True):
    origin: str
    path: str
    query: str

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        query = urlencode(parse_qsl(parts.query, keep_blank_values=True), quote_via=quote)  # as AWS signs it
        return cls(f"{parts.scheme}://{parts.netloc}", _ROUTE.sub("", parts.path.rstrip("/")), query)

    @property
    def url(self) -> str:
        return self.origin + self.path

    def root_and_version(self, usual: str) -> tuple[str, str]:
        found = _VERSION.search(self.path)
        return self.origin + _VERSION.sub("", self.path), found[1] if found else usual

    def on_azure(self, deployment: str | None) -> str:
        """Azure's v1 API or, given a dated `api-version`, the older one, which has a path for each deployment."""
        if self.path.endswith("/v1") or "/deployments/" in self.path:
            return self.url
        root = self.origin + self.path.removesuffix("/openai") + "/openai"
        if not parse_qs(self.query).get("api-version", [""])[0][:1].isdigit():
            return f"{root}/v1"
        return f"{root}/deployments/{quote(deployment, safe='')}" if deployment else root

    def with_query(self, url: str) -> str:
        """A request's address, with this query added. What both have stands once."""
        start, _, own = url.partition("?")
        query = "&".join(dict.fromkeys(filter(None, [*own.split("&"), *self.query.split("&")])))
        return f"{start}?{query}" if query else start
