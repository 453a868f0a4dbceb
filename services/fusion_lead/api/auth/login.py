"""Logging in to the page at an OpenID Connect issuer, by the authorization code flow with PKCE."""

import hmac
import logging
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import msgspec
from authlib.integrations.httpx_client import AsyncOAuth2Client, OAuthError

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput, Unavailable
from fusion_contracts.settings.server import LoginSettings, SafeUrl
from fusion_contracts.text import clip, one_line
from fusion_lead.api.auth.oidc import Discovery, Issuer
from fusion_lead.api.auth.principal import Principal

log = logging.getLogger(__name__)


class Attempt(msgspec.Struct, frozen=True):
    """A login under way. The browser carries it, encrypted, so any replica can finish it."""

    state: str
    nonce: str
    verifier: str


class Login:
    """The lead as the issuer's client."""

    def __init__(self, issuer: Issuer, address: str, settings: LoginSettings, environ: Mapping[str, str]) -> None:
        self._issuer, self._address, self.settings = issuer, address, settings
        self.url = settings.url.rstrip("/")
        variable = settings.client_secret_env
        self._secret = environ.get(variable or "", "").strip()
        if variable and not self._secret:
            raise BadInput(f"server.oidc.login: the variable {variable} is not set. Give the lead the client's secret.")

    async def begin(self, destination: str) -> tuple[str, str]:
        """Where to send the browser, and the attempt that it must bring back."""
        state = f"{secrets.token_urlsafe()}.{destination.encode().hex()}"
        attempt = Attempt(state, secrets.token_urlsafe(), secrets.token_urlsafe(48))
        async with self._client() as (client, found):
            endpoint = msgspec.convert(found.authorization_endpoint, SafeUrl)
            address, _ = client.create_authorization_url(endpoint, state, attempt.verifier, nonce=attempt.nonce)
        return address, msgspec.json.encode(attempt).decode()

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
        async with self._client() as (client, found):
            endpoint = msgspec.convert(found.token_endpoint, SafeUrl)
            tokens = await client.fetch_token(endpoint, code=code, code_verifier=verifier)
            if not tokens.get("id_token"):
                raise OAuthError("no ID token")
            return msgspec.convert(tokens["id_token"], str)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple[AsyncOAuth2Client, Discovery]]:
        """A client, and what the issuer says of itself. Their errors become ours."""
        try:
            found = await self._issuer.discover()
            basic = "client_secret_basic" in (found.token_endpoint_auth_methods_supported or ["client_secret_basic"])
            method = "client_secret_basic" if basic else "client_secret_post"
            async with AsyncOAuth2Client(
                self.settings.client_id,
                self._secret or None,
                token_endpoint_auth_method=method if self._secret else "none",
                scope=list(dict.fromkeys(["openid", *self.settings.scopes])),
                redirect_uri=self.url + "/sign-in/callback",
                code_challenge_method="S256",
                timeout=10,
            ) as client:
                yield client, found
        except OAuthError as error:
            cause = clip(one_line(str(error.error)), 80)
            log.warning("%s refused a login: %s", self._address, cause)
            raise Unauthenticated(f"The issuer refused the login: {cause}. Try again, or tell the operator.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, TypeError, ValueError) as error:
            log.warning("cannot log in at %s: %r", self._address, error)
            raise Unavailable("The issuer cannot be used to log in now. The lead's log says why.") from error
