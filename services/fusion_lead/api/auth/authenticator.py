"""Bearer tokens, turned into principals."""

import hashlib
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.server import API_ROLES, EVERY_PROJECT, ServerSettings, StaticToken
from fusion_lead.api.auth.principal import Principal

if TYPE_CHECKING:
    from fusion_lead.api.auth.login import Login


log = logging.getLogger(__name__)

OPERATOR = Principal("operator", frozenset(API_ROLES) - {"ship"}, None)  # `approve` covers it


class Authenticator:
    def __init__(self, settings: ServerSettings, environ: Mapping[str, str]) -> None:
        # Looked up by hash, so that the time a refusal takes says nothing of any token.
        self._static: dict[str, Principal] = {}
        if own := environ.get("FUSION_TOKEN", "").strip():
            self._static[_hash(own)] = OPERATOR
        for name, token in settings.tokens.items():
            self._add(name, token, environ)
        self._issuer = None
        self.login: Login | None = None
        if settings.oidc:
            from fusion_lead.api.auth.oidc import Issuer

            self._issuer = Issuer(settings.oidc)
            if settings.oidc.login:
                from fusion_lead.api.auth import login

                self.login = login.Login(self._issuer, settings.oidc.issuer, settings.oidc.login, environ)
        elif not self._static:
            log.warning("nobody can use the API: set FUSION_TOKEN, or add [server.tokens] or [server.oidc]")

    def _add(self, name: str, token: StaticToken, environ: Mapping[str, str]) -> None:
        hashed = token.sha256 or _hash(environ.get(token.env or "", "").strip())
        if hashed == _hash(""):
            source = f"the variable {token.env} is not set" if token.env else "that is the hash of an empty token"
            raise BadInput(f"server.tokens.{name}: {source}. Give the lead the token, or remove the table.")
        if hashed in self._static:
            raise BadInput(
                f"server.tokens.{name}: {self._static[hashed].name} has the same token. Give each a token of its own."
            )
        projects = None if EVERY_PROJECT in token.projects else sorted(set(token.projects))
        self._static[hashed] = Principal(name, frozenset(token.roles), projects)

    async def identify(self, token: str | None) -> Principal:
        """The token's owner, or `Unauthenticated`; `Unavailable` if keys cannot be had."""
        if not token:
            raise Unauthenticated("This lead needs a token. Set FUSION_TOKEN, or send `Authorization: Bearer TOKEN`.")
        if principal := self._static.get(_hash(token)):
            return principal
        if self._issuer and token.count(".") == 2:
            return await self._issuer.identify(token)
        raise Unauthenticated("This lead does not know the token. Check FUSION_TOKEN, or ask the operator for one.")


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogatepass")).hexdigest()
