"""The pages of runs and entries, and the forms that act on them."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import cast

import msgspec
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec.structs import replace

from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, MissingArtifact, NotFound
from fusion_contracts.settings.server import ApiRole
from fusion_lead.api import forms
from fusion_lead.api.auth.principal import Principal
from fusion_lead.api.auth.session import read_form
from fusion_lead.api.callers import permitted_run
from fusion_lead.api.pages.answers import root_of, unchanged
from fusion_lead.api.pages.sign_in import SignIn
from fusion_lead.review import page
from fusion_lead.rules.state import Run
from fusion_lead.service import Lead
from fusion_lead.views.words import wording

Starter = Callable[..., Awaitable[RunView]]
"""Starts a child run. It takes what `Lead.follow_up` takes."""


class RunPages:
    def __init__(self, lead: Lead, sign_in: SignIn, start: Starter) -> None:
        self._lead, self._sign_in, self._start = lead, sign_in, start

    async def run(self, request: Request) -> Response:
        caller, run = await self._open(request)
        if run.spec.run != request.path_params["run"]:  # `last` must not turn into another run under the reader's eyes
            return RedirectResponse(f"{root_of(request)}/runs/{run.spec.run}", 303)
        children = await self._lead.children(run.spec.run) if run.unsealed else []
        stopped = self._lead.stopped(run)
        later = await self._lead.replacement(run.spec.run) if children else None
        approvals = await self._lead.approvals(run)
        shown = len(run.history), children, stopped, later, approvals
        reader = self._sign_in.reader(request, caller, *shown, project=run.spec.project)
        elapsed = run.elapsed if stopped else run.elapsed_at(time.time())
        if unchanged(request, reader.version):
            return Response(status_code=304, headers={"Fusion-Elapsed": wording.duration(elapsed)})
        view = replace(await self._lead.view_of(run), elapsed=elapsed)
        reader = replace(reader, barred=await self._lead.bars_approval(run, caller.name))
        return HTMLResponse(await asyncio.to_thread(page.run_page, run, view, self._lead.archive, reader))

    async def entry(self, request: Request) -> Response:
        caller, run = await self._open(request)
        view = await self._lead.view_of(run)
        entry = wording.entry_of(view, request.path_params["entry"])
        if entry is None:
            raise NotFound(f"Run {view.run} shows no such entry.")
        against, start = request.query_params.get("against") or None, request.query_params.get("start", "0")
        if not re.fullmatch(r"[0-9]{1,12}", start):
            raise BadInput("`start` is a position in the diff: a whole number, from 0.")
        reader = self._sign_in.reader(request, caller, project=view.project)
        draw = partial(page.entry_page, run, view, self._lead.archive, reader, entry, against=against, start=int(start))
        return HTMLResponse(await asyncio.to_thread(draw))

    async def plain_diff(self, request: Request) -> Response:
        _, run = await self._open(request)
        entry, against = request.path_params["entry"], request.query_params.get("against") or None
        try:
            return Response(await self._lead.diff(run.spec.run, entry, against=against), media_type="text/plain")
        except MissingArtifact as error:
            raise NotFound(str(error)) from error

    async def approve(self, request: Request) -> Response:
        caller, run, form = await self._decision(request)
        await self._lead.approve(run, form.get("commit", ""), by=caller.name, via=caller.via, landing="landing" in form)
        return RedirectResponse(f"{root_of(request)}/runs/{run}", 303)

    async def reject(self, request: Request) -> Response:
        caller, run, form = await self._decision(request)
        await self._lead.reject(run, forms.reason(form), by=caller.name, commit=form.get("commit"))
        return RedirectResponse(f"{root_of(request)}/runs/{run}", 303)

    async def cancel(self, request: Request) -> Response:
        caller, run, _ = await self._act(request, "submit")
        await self._lead.cancel(run.spec.run, by=caller.name)
        return RedirectResponse(f"{root_of(request)}/runs/{run.spec.run}", 303)

    async def follow_up(self, request: Request) -> Response:
        kind = cast(FollowUpKind, request.url.path.rpartition("/")[2])
        roles: list[ApiRole] = ["submit", "approve"] if kind == "pick" else ["submit"]
        caller, parent, form = await self._act(request, *roles)
        run, asked = parent.spec.run, forms.follow_up(kind, form)
        # A form that is sent twice has one key. Once the page shows that child, the same words start another.
        key = hashlib.sha256(msgspec.json.encode([run, caller.name, form.get("follow-ups"), asked])).hexdigest()
        child = await self._start(run, asked, by=caller.name, via=caller.via, key=key)
        return RedirectResponse(f"{root_of(request)}/runs/{child.run}", 303)

    async def _open(self, request: Request, *roles: ApiRole) -> tuple[Principal, Run]:
        caller = await self._sign_in.caller(request, *roles)
        listed = await permitted_run(self._lead, caller, request.path_params["run"], roles)
        return caller, await self._lead.load(listed.run)

    async def _act(self, request: Request, *roles: ApiRole) -> tuple[Principal, Run, dict[str, str]]:
        form = await read_form(request)
        request.state.typed = forms.typed(form)
        caller, run = await self._open(request, *roles)
        self._sign_in.sessions.check_proof(request, form)
        return caller, run, form

    async def _decision(self, request: Request) -> tuple[Principal, str, dict[str, str]]:
        caller, run, form = await self._act(request, "approve")
        if run.selected and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", form.get("commit", "")):
            raise BadInput("The form does not name the commit that you reviewed. Reload the page and try again.")
        return caller, run.spec.run, form
