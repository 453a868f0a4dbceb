"""The review page's routes."""

import asyncio
import hashlib
import logging
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec import structs
from starlette.exceptions import HTTPException

from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.http import Problem, Unauthenticated
from fusion_contracts.api.requests import NO_REASON, FollowUp
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, FusionError, MissingArtifact, NotFound
from fusion_contracts.settings.server import ApiRole
from fusion_contracts.text import clip, printable
from fusion_lead.api import bodies, forms
from fusion_lead.api.auth.authenticator import Authenticator, Principal
from fusion_lead.api.auth.session import SESSION_SECONDS, Sessions, from_elsewhere, read_form
from fusion_lead.api.auth.signed_in import Credential, SignedIn
from fusion_lead.api.problems import answer_as_json, problem_of
from fusion_lead.review import markup, page
from fusion_lead.review.page import Reader
from fusion_lead.rules.state import Run
from fusion_lead.service import Lead
from fusion_lead.views.run import view_of
from fusion_lead.views.words import wording

if TYPE_CHECKING:
    from fusion_lead.api.auth.login import Login

log = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Response]]
Starter = Callable[[str, FollowUp, str, str], Awaitable[RunView]]
"""Starts a child run, from its parent, the request, who asks and an idempotency key."""

_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}"
_OUR_PAGE = re.compile(rf"/(runs/{_NAME}(/entries/{_NAME})?)?")
_API = re.compile(r"/(v[0-9]+|healthz|readyz|metrics|openapi\.json)(/|$)")
_LISTED = 50
_WAITING = 200
_HEADERS = bodies.HEADERS | {
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def router(
    lead: Lead, authenticator: Authenticator, *, local_user: str | None = None, start: Starter | None = None
) -> APIRouter:
    """The routes. In `fusion ui`, the one token stands for `local_user` and may come in a link.

    Without `start`, the page offers no follow-up.
    """
    markup.compile_templates()
    pages = _Pages(lead, authenticator, local_user, start)
    routes = APIRouter(include_in_schema=False)
    for method, path, handler in (
        ("GET", "/", pages.runs),
        ("GET", "/sign-in", pages.sign_in_page),
        ("POST", "/sign-in", pages.sign_in),
        ("GET", "/sign-in/oidc", pages.begin_login),
        ("GET", "/sign-in/callback", pages.finish_login),
        ("POST", "/sign-out", pages.sign_out),
        ("GET", "/runs/{run}", pages.run),
        ("GET", "/runs/{run}/entries/{entry}", pages.entry),
        ("GET", "/runs/{run}/entries/{entry}/diff", pages.plain_diff),
        ("POST", "/runs/{run}/approve", pages.approve),
        ("POST", "/runs/{run}/reject", pages.reject),
        ("POST", "/runs/{run}/cancel", pages.cancel),
        ("POST", "/runs/{run}/retry", pages.retry),
        ("POST", "/runs/{run}/revise", pages.revise),
        ("POST", "/runs/{run}/pick", pages.pick),
    ):
        routes.add_api_route(path, _guarded(handler), methods=[method])
    return routes


def _guarded(handler: Handler) -> Handler:
    """The handler, with the policy added and errors as pages."""

    @wraps(handler)
    async def answer(request: Request) -> Response:
        try:
            response = await handler(request)
        except FusionError as error:
            problem = problem_of(error)
            if problem.status >= 500:
                log.error("%s %s: %s", request.method, printable(request.url.path), problem.detail)
            if problem.status != 401 or _typed(request):
                return _error_page(request, problem)
            response = RedirectResponse(f"{_root(request)}/sign-in?next={quote(_page_of(request))}", 303)
        return _with_policy(response)

    return answer


async def answer_stray(request: Request, error: Exception) -> Response:
    """An address that no route has. It gets a page, unless it is the API's or its caller is a program."""
    program = "authorization" in request.headers or "json" in request.headers.get("accept", "")
    if program or _API.match(request.url.path.removeprefix(_root(request))):
        return await answer_as_json(request, error)
    detail = "There is no page at this address. The list of runs links to each one."
    response = _error_page(request, structs.replace(problem_of(error), detail=detail))
    response.headers.update(error.headers or {} if isinstance(error, HTTPException) else {})
    return response


def _error_page(request: Request, problem: Problem) -> Response:
    back = _page_of(request) if request.method == "POST" else "/"
    html = markup.render("error.html", problem=problem, back=back, root=_root(request), typed=_typed(request))
    return _with_policy(HTMLResponse(html, problem.status))


def _typed(request: Request) -> str:
    return str(getattr(request.state, "typed", ""))


def _with_policy(response: Response) -> Response:
    response.headers.update({"Content-Security-Policy": markup.policy(served=True), **_HEADERS})
    return response


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")


def _page_of(request: Request) -> str:
    run, entry = request.path_params.get("run"), request.path_params.get("entry")
    return _ours(f"/runs/{run}" + (f"/entries/{entry}" if entry else "")) if run else "/"


def _ours(path: str) -> str:
    return path if _OUR_PAGE.fullmatch(path) else "/"


class _Pages:
    def __init__(self, lead: Lead, authenticator: Authenticator, local_user: str | None, start: Starter | None) -> None:
        self._start = start
        self._lead, self._authenticator, self._local_user = lead, authenticator, local_user
        self._sessions = Sessions(*lead.keys.seals)
        self._signed_in = SignedIn(lead.archive.store)

    async def sign_in_page(self, request: Request) -> Response:
        query = request.query_params
        if self._local_user and "token" in query and not from_elsewhere(request):
            return await self._admit(request, query["token"], query.get("next", "/"))
        return self._sign_in_form(request, query.get("next", "/"), "")

    async def sign_in(self, request: Request) -> Response:
        form = await read_form(request)
        return await self._admit(request, form.get("token", "").strip(), form.get("next", "/"))

    async def begin_login(self, request: Request) -> Response:
        login = self._login()
        address, attempt = await login.begin(_ours(request.query_params.get("next", "/")))
        response = RedirectResponse(address, 303)
        self._sessions.carry(request, response, attempt, secure=login.url.startswith("https:"))
        return response

    async def finish_login(self, request: Request) -> Response:
        login = self._login()
        try:
            claims, destination = await login.finish(self._sessions.carried(request), request.query_params)
        except Unauthenticated as refusal:
            return self._sign_in_form(request, "/", str(refusal))
        # After a redirect the browser would still count the issuer's site as the sender, and withhold the cookie.
        address = _root(request) + destination
        response = HTMLResponse(markup.render("signed_in.html", address=address), headers={"Refresh": f"0;{address}"})
        await self._end_session(request)
        ticket = await asyncio.to_thread(self._signed_in.add, Credential(claims=claims), login.settings.hours * 3600)
        self._sessions.start(request, response, ticket, secure=login.url.startswith("https:"))
        self._sessions.drop_carried(request, response)
        return response

    async def sign_out(self, request: Request) -> Response:
        await read_form(request)
        await self._end_session(request)
        response = RedirectResponse(f"{_root(request)}/sign-in", 303)
        self._sessions.end(request, response)
        return response

    async def runs(self, request: Request) -> Response:
        caller = await self._caller(request, "read")
        after = request.query_params.get("after", "")
        listed = await self._lead.runs(projects=caller.projects, after=after, limit=_LISTED)
        # However old, a run that waits for a person belongs on the first page.
        ready = [] if after else (await self._lead.runs(projects=caller.projects, state="ready", limit=_WAITING)).runs
        ready = [run for run in ready if not run.replaced_by]
        reader = self._reader(request, caller, listed, ready)
        if _unchanged(request, reader):
            return Response(status_code=304)
        rest = [run for run in listed.runs if run not in ready]
        children = Counter(run.parent for run in (*ready, *rest))
        values = {"ready": ready, "rest": rest, "children": children, "older": listed.next, "now": time.time()}
        return HTMLResponse(markup.render("runs.html", reader=reader, **values))

    async def run(self, request: Request) -> Response:
        caller = await self._caller(request, "read")
        run = await self._run(request, caller)
        if run.spec.run != request.path_params["run"]:  # `last` must not turn into another run under the reader's eyes
            return RedirectResponse(f"{_root(request)}/runs/{run.spec.run}", 303)
        children = await self._lead.children(run.spec.run) if run.unsealed else []
        stopped = self._lead.stopped(run)
        later = await self._lead.replacement(run.spec.run) if children else None
        reader = self._reader(request, caller, len(run.history), children, stopped, later)
        if _unchanged(request, reader):
            return Response(status_code=304)
        archive = self._lead.archive
        view = await asyncio.to_thread(view_of, run, archive, stopped=stopped, replaced_by=later)
        view = structs.replace(view, children=children)
        return HTMLResponse(await asyncio.to_thread(page.run_page, run, view, archive, reader))

    async def entry(self, request: Request) -> Response:
        caller = await self._caller(request, "read")
        run, archive = await self._run(request, caller), self._lead.archive
        view = await asyncio.to_thread(view_of, run, archive)
        view = structs.replace(view, children=await self._lead.children(view.run))
        entry = wording.entry_of(view, request.path_params["entry"])
        if entry is None:
            raise NotFound(f"Run {view.run} shows no such entry.")
        against, start = request.query_params.get("against") or None, request.query_params.get("start", "0")
        if not re.fullmatch(r"[0-9]{1,12}", start):
            raise BadInput("`start` is a position in the diff: a whole number, from 0.")
        reader = self._reader(request, caller)
        draw = partial(page.entry_page, run, view, archive, reader, entry, against=against, start=int(start))
        return HTMLResponse(await asyncio.to_thread(draw))

    async def plain_diff(self, request: Request) -> Response:
        run = await self._run(request, await self._caller(request, "read"))
        entry, against = request.path_params["entry"], request.query_params.get("against") or None
        try:
            return Response(await self._lead.diff(run.spec.run, entry, against=against), media_type="text/plain")
        except MissingArtifact as error:
            raise NotFound(str(error)) from error

    async def approve(self, request: Request) -> Response:
        caller, run, form = await self._decision(request)
        await self._lead.approve(run, form.get("commit", ""), by=caller.name)
        return RedirectResponse(f"{_root(request)}/runs/{run}", 303)

    async def reject(self, request: Request) -> Response:
        caller, run, form = await self._decision(request)
        reason = clip(form.get("reason", "").strip()) or NO_REASON
        await self._lead.reject(run, reason, by=caller.name, commit=form.get("commit"))
        return RedirectResponse(f"{_root(request)}/runs/{run}", 303)

    async def cancel(self, request: Request) -> Response:
        caller, _ = await self._act(request, "submit")
        run = (await self._run(request, caller)).spec.run
        await self._lead.cancel(run, by=caller.name)
        return RedirectResponse(f"{_root(request)}/runs/{run}", 303)

    async def retry(self, request: Request) -> Response:
        return await self._follow_up(request, "retry", "submit")

    async def revise(self, request: Request) -> Response:
        return await self._follow_up(request, "revise", "submit")

    async def pick(self, request: Request) -> Response:
        return await self._follow_up(request, "pick", "submit", "approve")

    async def _follow_up(self, request: Request, kind: FollowUpKind, *roles: ApiRole) -> Response:
        caller, form = await self._act(request, *roles)
        run, asked = (await self._run(request, caller)).spec.run, forms.follow_up(kind, form)
        if self._start is None:
            raise NotFound(f"This page starts no runs. Use `fusion {kind} {run}`.")
        # A form that is sent twice has one key. Once the page shows that child, the same words start another.
        key = hashlib.sha256(msgspec.json.encode([run, caller.name, form.get("follow-ups"), asked])).hexdigest()
        child = await self._start(run, asked, caller.name, key)
        return RedirectResponse(f"{_root(request)}/runs/{child.run}", 303)

    async def _act(self, request: Request, *roles: ApiRole) -> tuple[Principal, dict[str, str]]:
        form = await read_form(request)
        request.state.typed = forms.typed(form)
        caller = await self._caller(request, "read", *roles)
        self._sessions.check_proof(request, form)
        return caller, form

    async def _decision(self, request: Request) -> tuple[Principal, str, dict[str, str]]:
        caller, form = await self._act(request, "approve")
        run = await self._run(request, caller)
        if run.selected and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", form.get("commit", "")):
            raise BadInput("The form does not name the commit that you reviewed. Reload the page and try again.")
        return caller, run.spec.run, form

    async def _admit(self, request: Request, token: str, destination: str) -> Response:
        try:
            await self._authenticator.identify(token)
        except Unauthenticated:
            return self._sign_in_form(request, destination, "That token is not accepted here. It may have expired.")
        response = RedirectResponse(_root(request) + _ours(destination), 303)
        await self._end_session(request)
        ticket = await asyncio.to_thread(self._signed_in.add, Credential(token), SESSION_SECONDS)
        self._sessions.start(request, response, ticket)
        return response

    async def _end_session(self, request: Request) -> None:
        with suppress(Unauthenticated):
            await asyncio.to_thread(self._signed_in.remove, self._sessions.token(request))

    def _login(self) -> "Login":
        if self._authenticator.login is None:
            raise NotFound("This lead has no issuer to log in at. Sign in with a token.")
        return self._authenticator.login

    def _sign_in_form(self, request: Request, destination: str, refusal: str) -> Response:
        html = markup.render(
            "sign_in.html",
            root=_root(request),
            next=_ours(destination),
            refusal=refusal,
            hosted=self._local_user is None,
            login=self._authenticator.login.url if self._authenticator.login else "",
            linked=from_elsewhere(request),
        )
        return HTMLResponse(html, 403 if refusal else 200)

    async def _caller(self, request: Request, *roles: ApiRole) -> Principal:
        credential = await asyncio.to_thread(self._signed_in.find, self._sessions.token(request))
        if credential.claims and self._authenticator.login:
            caller = self._authenticator.login.principal(credential.claims)
        else:
            caller = await self._authenticator.identify(credential.token)
        for role in roles:
            caller.require(role)
        request.state.roles = roles  # `_run` asks for them again, in the run's project
        return replace(caller.holding("read"), name=self._local_user or caller.name)

    async def _run(self, request: Request, caller: Principal) -> Run:
        name = request.path_params["run"]
        with suppress(NotFound):
            if re.fullmatch(_NAME, name):
                run = await self._lead.load(await self._lead.resolve(name, projects=caller.projects))
                if caller.sees(run.spec.project):
                    for role in request.state.roles:
                        caller.require(role, run.spec.project)
                    request.state.project = run.spec.project
                    return run
        # One answer for both, so that nobody learns which runs another project has.
        raise NotFound("There is no such run in your projects.")

    def _reader(self, request: Request, caller: Principal, *shown: object) -> Reader:
        """The page's reader. With `shown` it is live, and its version moves each minute, as ages do."""
        proof = self._sessions.proof(request)
        version = hashlib.sha256(msgspec.json.encode([shown, proof, time.time() // 60])).hexdigest()[:20]
        hosted = self._local_user is None
        project = getattr(request.state, "project", None)
        may_decide, may_submit = caller.may("approve", project), caller.may("submit", project) and bool(self._start)
        return Reader(caller.name, may_decide, proof, _root(request), hosted, version if shown else "", may_submit)


def _unchanged(request: Request, reader: Reader) -> bool:
    return request.headers.get("if-none-match") == f'"{reader.version}"'
