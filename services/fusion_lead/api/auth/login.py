"""Logging in to the page at an OpenID Connect issuer, by the authorization code flow with PKCE."""

import hmac
import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote_plus

import httpx2
import msgspec
from oauthlib.oauth2 import OAuth2Error, WebApplicationClient

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput, Unavailable
from fusion_contracts.settings.server import LoginSettings, SafeUrl
from fusion_contracts.text import clip, one_line
from fusion_lead.api.auth.oidc import Issuer
from fusion_lead.api.auth.principal import Principal

log = logging.getLogger(__name__)


class Attempt(msgspec.Struct, frozen=True):
    """A login under way. The browser carries it, encrypted, so any replica can finish it."""

    state: str
    nonce: str
    verifier: str


class _Tokens(msgspec.Struct):
    id_token: str = ""
    error: str = "no ID token"


class Login:
    """The lead as the issuer's client."""

    def __init__(self, issuer: Issuer, address: str, settings: LoginSettings, environ: Mapping[str, str]) -> None:
        self._issuer, self._address, self.settings = issuer, address, settings
        self.url = settings.url.rstrip("/")
        self._callback = self.url + "/sign-in/callback"
        variable = settings.client_secret_env
        self._secret = environ.get(variable or "", "").strip()
        if variable and not self._secret:
            raise BadInput(f"server.oidc.login: the variable {variable} is not set. Give the lead the client's secret.")

    async def begin(self, destination: str) -> tuple[str, str]:
        """Where to send the browser, and the attempt that it must bring back."""
        client = WebApplicationClient(self.settings.client_id)
        state, nonce = f"{secrets.token_urlsafe()}.{destination.encode().hex()}", secrets.token_urlsafe()
        attempt = Attempt(state, nonce, client.create_code_verifier(64))
        with self._reaching():
            async with httpx2.AsyncClient(timeout=5) as http:
                endpoint = msgspec.convert((await self._issuer.discover(http)).authorization_endpoint, SafeUrl)
            query = client.prepare_request_uri(
                "https://issuer/",  # only the query is used: oauthlib refuses plain HTTP, even on loopback
                self._callback,
                list(dict.fromkeys(["openid", *self.settings.scopes])),
                state,
                client.create_code_challenge(attempt.verifier, "S256"),
                "S256",
                nonce=nonce,
            ).partition("?")[2]
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{query}", msgspec.json.encode(attempt).decode()

    async def finish(self, carried: str, answer: Mapping[str, str]) -> dict[str, Any]:
        """The person's claims, from the attempt and the issuer's answer to it."""
        attempt = msgspec.json.decode(carried, type=Attempt) if carried else None
        if not attempt or not hmac.compare_digest(answer.get("state", "").encode(), attempt.state.encode()):
            raise Unauthenticated("This login has expired, or began in another tab or browser. Try again.")
        if not answer.get("code"):
            raise Unauthenticated(
                f"The issuer did not log you in: {clip(one_line(answer.get('error', 'no code')), 80)}."
            )
        client = self.settings.client_id
        claims = await self._issuer.claims(await self._redeem(answer["code"], attempt.verifier), client)
        if claims.get("nonce") != attempt.nonce or claims.get("azp", client) != client:
            raise Unauthenticated("The issuer's token is not for this login. Try again.")
        person = self.principal(claims)
        if not person.may("read") or person.holding("read").projects == []:
            if self._issuer.withheld_groups(claims):
                raise Unauthenticated(
                    f"{person.name} is in too many groups, so the issuer left them out of the token. "
                    "Ask the operator to have it send only the groups that are assigned to this application."
                )
            raise Unauthenticated(f"{person.name} may read no project here. Ask the operator to map your group.")
        return claims

    def destination(self, answer: Mapping[str, str]) -> str:
        """Where the person was going, unchecked. The state holds it, so that it outlasts a login that fails."""
        try:
            return bytes.fromhex(answer.get("state", "").partition(".")[2]).decode()
        except ValueError:
            return "/"

    def principal(self, claims: dict[str, Any]) -> Principal:
        """Who a session's claims stand for, by the present settings."""
        if claims.get("iss") != self._address:
            raise Unauthenticated("This lead no longer accepts the issuer that you logged in at.")
        return self._issuer.principal(claims)

    async def _redeem(self, code: str, verifier: str) -> str:
        client = self.settings.client_id
        with self._reaching():
            async with httpx2.AsyncClient(timeout=10) as http:
                found = await self._issuer.discover(http)
                methods = found.token_endpoint_auth_methods_supported or ["client_secret_basic"]
                basic = bool(self._secret) and "client_secret_basic" in methods
                body = WebApplicationClient(client).prepare_request_body(
                    code,
                    self._callback,
                    include_client_id=not basic,
                    code_verifier=verifier,
                    client_secret=None if basic else self._secret or None,
                )
                answer = await http.post(
                    msgspec.convert(found.token_endpoint, SafeUrl),
                    content=body,
                    headers={"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
                    auth=(quote_plus(client), quote_plus(self._secret)) if basic else httpx2.USE_CLIENT_DEFAULT,
                )
            tokens = msgspec.json.decode(answer.content, type=_Tokens)
        if not answer.is_success or not tokens.id_token:
            cause = clip(one_line(tokens.error), 80)
            log.warning("%s refused a login: %s", self._address, cause)
            raise Unauthenticated(f"The issuer refused the login: {cause}. Try again, or tell the operator.")
        return tokens.id_token

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, OAuth2Error, ValueError) as error:
            log.warning("cannot log in at %s: %r", self._address, error)
            raise Unavailable("The issuer cannot be used to log in now. The lead's log says why.") from error
