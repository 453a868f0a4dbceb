"""JWTs from an OpenID Connect issuer."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx2
import jwt
import msgspec

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import Unavailable
from fusion_contracts.names import Token
from fusion_contracts.settings.server import API_ROLES, OidcSettings, SafeUrl
from fusion_contracts.text import clip, one_line
from fusion_lead.api.auth.principal import Principal

log = logging.getLogger(__name__)

# With a symmetric algorithm, the issuer's public key would be enough to sign.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
FRESH_SECONDS = 300  # a key that the issuer withdraws is accepted this much longer
STALE_SECONDS = 3600  # or this much, while the issuer cannot be reached
PAUSE_SECONDS = 10  # between fetches, so that made-up key ids cannot flood the issuer
SKEW_SECONDS = 30

Key = dict[str, Any]
_T = TypeVar("_T")


class Discovery(msgspec.Struct):
    """What an issuer says of itself."""

    issuer: str
    jwks_uri: SafeUrl
    authorization_endpoint: str = ""
    token_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


class _KeySet(msgspec.Struct):
    keys: list[Key]


class Issuer:
    def __init__(self, settings: OidcSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._keys: list[Key] = []
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def identify(self, token: str) -> Principal:
        return self.principal(await self.claims(token, self._settings.audience))

    async def claims(self, token: str, audience: str) -> dict[str, Any]:
        """What a token for that audience says, if the issuer signed it and it is still good."""
        settings = self._settings
        try:
            return await self._verify(token, audience)
        except (jwt.PyJWTError, UnicodeError) as error:
            cause = clip(one_line(str(error)), 200).rstrip(".")
            raise Unauthenticated(f"The token is refused: {cause}. Get a new one from {settings.issuer}.") from error

    def principal(self, claims: dict[str, Any]) -> Principal:
        settings = self._settings
        name = _claim(claims, settings.name_claim)
        if not isinstance(name, str) or not name.strip():
            raise Unauthenticated(f"The token has no `{settings.name_claim}` claim, so it names nobody.")
        roles = _words(_claim(claims, settings.roles_claim))
        # Keycloak gives a group as its path: /payments.
        named = (word.removeprefix("/") for word in _words(_claim(claims, settings.projects_claim)))
        grants = [([role for role in API_ROLES if role in roles], list(filter(_is_project, named)))]
        listed = _claim(claims, settings.groups_claim)
        # One text is one group, since a group's name may hold spaces.
        groups = {group.removeprefix("/") for group in ([listed] if isinstance(listed, str) else _words(listed))}
        mapped = [(g.roles, g.projects) for group, g in settings.groups.items() if group.removeprefix("/") in groups]
        return Principal.granted(clip(one_line(name), 200), [*grants, *mapped])

    def withheld_groups(self, claims: dict[str, Any]) -> bool:
        """Whether the token only points to its groups, as Entra's does for a member of more than 200."""
        elsewhere = claims.get("_claim_names")
        pointed = isinstance(elsewhere, dict) and self._settings.groups_claim in elsewhere
        return (pointed or bool(claims.get("hasgroups"))) and not _claim(claims, self._settings.groups_claim)

    async def discover(self) -> Discovery:
        issuer = self._settings.issuer
        discovery = await _get(issuer.rstrip("/") + "/.well-known/openid-configuration", Discovery)
        if discovery.issuer != issuer:
            raise ValueError(f"it calls itself {discovery.issuer}; server.oidc.issuer must say the same")
        return discovery

    async def _verify(self, token: str, audience: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        algorithm = header.get("alg")
        if algorithm not in ALGORITHMS:
            raise jwt.InvalidAlgorithmError("it is not signed with an asymmetric algorithm")
        key = await self._key(header.get("kid"), algorithm)
        return jwt.decode(
            token,
            jwt.PyJWK(key, algorithm),
            algorithms=[algorithm],
            audience=audience,
            issuer=self._settings.issuer,
            leeway=SKEW_SECONDS,
            options={"require": ["exp", "iss", "aud"]},
        )

    async def _key(self, key_id: str | None, algorithm: str) -> Key:
        if self._clock() - self._fetched > FRESH_SECONDS or not self._find(key_id, algorithm):
            await self._refresh()
        if self._clock() - self._fetched > STALE_SECONDS:
            raise Unavailable("The issuer's signing keys cannot be fetched. The lead's log says why.")
        if key := self._find(key_id, algorithm):
            return key
        raise jwt.InvalidKeyError("the issuer publishes no key for it")

    def _find(self, key_id: str | None, algorithm: str) -> Key | None:
        for key in self._keys:
            fits = key.get("use", "sig") == "sig" and key.get("alg", algorithm) == algorithm
            if fits and key_id in (None, key.get("kid")):
                return key
        return None

    async def _refresh(self) -> None:
        async with self._fetching:
            if self._clock() - self._tried < PAUSE_SECONDS:
                return
            try:
                address = self._settings.jwks_url or (await self.discover()).jwks_uri
                self._keys = (await _get(address, _KeySet)).keys
                self._fetched = self._clock()
            except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, ValueError) as error:
                log.warning("cannot fetch the signing keys of %s: %r", self._settings.issuer, error)
            self._tried = self._clock()


async def _get(address: str, shape: type[_T]) -> _T:
    async with httpx2.AsyncClient(timeout=5) as http:
        answer = await http.get(address)
    return msgspec.json.decode(answer.raise_for_status().content, type=shape)


def _claim(claims: dict[str, Any], name: str) -> object:
    """A claim by its name or its dotted path. The whole name comes first: some issuers name claims with URLs."""
    if name in claims:
        return claims[name]
    value: object = claims
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _words(claim: object) -> list[str]:
    if isinstance(claim, str):
        return claim.split()
    return [word for word in claim if isinstance(word, str)] if isinstance(claim, list) else []


def _is_project(word: str) -> bool:
    """Whether the word names a project. `*` does not, or whoever can name a group would get every project."""
    try:
        msgspec.convert(word, Token)
    except msgspec.ValidationError:
        return False
    return True
