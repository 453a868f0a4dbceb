"""Signing in to the review page and out of it, and who is signed in."""

import asyncio
import hashlib
import time
from typing import TYPE_CHECKING

import msgspec
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec.structs import replace

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import NotFound, Unavailable
from fusion_contracts.settings.server import ApiRole
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.auth.principal import Principal
from fusion_lead.api.auth.session import SESSION_SECONDS, Sessions, from_elsewhere, read_form
from fusion_lead.api.auth.signed_in import Credential, SignedIn
from fusion_lead.api.pages.answers import our_page, root_of
from fusion_lead.api.problems import problem_of
from fusion_lead.review import markup
from fusion_lead.review.page import Reader
from fusion_lead.service import Lead

if TYPE_CHECKING:
    from fusion_lead.api.auth.login import Login


class SignIn:
    def __init__(self, lead: Lead, authenticator: Authenticator, local_user: str | None) -> None:
        self.lead, self._authenticator, self.local_user = lead, authenticator, local_user
        self.sessions = Sessions(*lead.keys.seals)
        self._signed_in = SignedIn(lead.archive.store)

    async def sign_in_page(self, request: Request) -> Response:
        query = request.query_params
        if self.local_user and "token" in query and not from_elsewhere(request):
            return await self._admit(request, query["token"], query.get("next", "/"))
        return self._sign_in_form(request, query.get("next", "/"), "")

    async def sign_in(self, request: Request) -> Response:
        form = await read_form(request)
        return await self._admit(request, form.get("token", "").strip(), form.get("next", "/"))

    async def begin_login(self, request: Request) -> Response:
        login, destination = self._login(), our_page(request.query_params.get("next", "/"))
        try:
            address, attempt = await login.begin(destination)
        except Unavailable as error:
            return self._sign_in_form(request, destination, problem_of(error).detail, 503)
        response = RedirectResponse(address, 303)
        self.sessions.login.write(request, response, attempt, secure=login.url.startswith("https:"))
        return response

    async def finish_login(self, request: Request) -> Response:
        login = self._login()
        destination = our_page(login.destination(request.query_params))
        try:
            claims = await login.finish(self.sessions.login.read(request), request.query_params)
        except Unauthenticated as refusal:
            return self._sign_in_form(request, destination, str(refusal))
        except Unavailable as error:
            return self._sign_in_form(request, destination, problem_of(error).detail, 503)
        # After a redirect the browser would still count the issuer's site as the sender, and withhold the cookie.
        address = root_of(request) + destination
        response = HTMLResponse(markup.render("signed_in.html", address=address), headers={"Refresh": f"0;{address}"})
        await self._end_session(request)
        ticket = await asyncio.to_thread(self._signed_in.add, Credential(claims=claims), login.settings.hours * 3600)
        self.sessions.ticket.write(request, response, ticket, secure=login.url.startswith("https:"))
        self.sessions.login.drop(request, response)
        return response

    async def sign_out(self, request: Request) -> Response:
        await read_form(request)
        await self._end_session(request)
        response = RedirectResponse(f"{root_of(request)}/sign-in", 303)
        self.sessions.ticket.drop(request, response)
        return response

    async def caller(self, request: Request, *roles: ApiRole) -> Principal:
        """Who is signed in, if they may read, and have these roles somewhere."""
        credential = await asyncio.to_thread(self._signed_in.find, self.sessions.ticket.read(request))
        request.state.signed_in = True  # so an error's page can offer to sign out
        if credential.claims and self._authenticator.login:
            caller = replace(self._authenticator.login.principal(credential.claims), via="login")
        else:
            caller = await self._holder(credential.token)
        caller = caller.holding("read")
        for role in roles:
            caller.require(role)
        return replace(caller, name=self.local_user, via="unverified") if self.local_user else caller

    def reader(self, request: Request, caller: Principal, *shown: object, project: str | None = None) -> Reader:
        """The page's reader. With `shown` it is live, and its version moves each minute, as ages do."""
        proof = self.sessions.proof(request)
        version = hashlib.sha256(msgspec.json.encode([shown, proof, time.time() // 60])).hexdigest()[:20]
        hosted = self.local_user is None
        may_decide, may_submit = caller.may("approve", project), caller.may("submit", project)
        return Reader(caller.name, may_decide, proof, root_of(request), hosted, version if shown else "", may_submit)

    async def _holder(self, token: str) -> Principal:
        """The owner of a token that was accepted when the session began."""
        try:
            return await self._authenticator.identify(token)
        except Unauthenticated:
            if self.local_user:
                raise Unauthenticated("`fusion ui` has restarted. Open the new link that it printed.") from None
            raise Unauthenticated("The token that you signed in with has been revoked, or has expired.") from None

    async def _admit(self, request: Request, token: str, destination: str) -> Response:
        try:
            holder = await self._authenticator.identify(token)
        except Unauthenticated:
            return self._sign_in_form(request, destination, "That token is not accepted here. It may have expired.")
        if not holder.may("read"):
            return self._sign_in_form(request, destination, "That token lacks the role `read`, which every page needs.")
        response = RedirectResponse(root_of(request) + our_page(destination), 303)
        await self._end_session(request)
        ticket = await asyncio.to_thread(self._signed_in.add, Credential(token), SESSION_SECONDS)
        self.sessions.ticket.write(request, response, ticket)
        return response

    async def _end_session(self, request: Request) -> None:
        if ticket := self.sessions.ticket.read(request):
            await asyncio.to_thread(self._signed_in.remove, ticket)

    def _login(self) -> "Login":
        if self._authenticator.login is None:
            raise NotFound("This lead has no issuer to log in at. Sign in with a token.")
        return self._authenticator.login

    def _sign_in_form(self, request: Request, destination: str, refusal: str, status: int = 403) -> Response:
        html = markup.render(
            "sign_in.html",
            root=root_of(request),
            next=our_page(destination),
            refusal=refusal,
            hosted=self.local_user is None,
            login=self._authenticator.login.url if self._authenticator.login else "",
            linked=from_elsewhere(request),
        )
        return HTMLResponse(html, status if refusal else 200)
