"""Asks a lead for a draft, and keeps whatever comes back."""

import asyncio
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.drafting.task_file import task_file
from fusion_cli.inputs.words import Words
from fusion_cli.submit.request import Prepared
from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config
from fusion_contracts.text import one_line
from fusion_contracts.usage import Usage
from fusion_lead.views.words import wording
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.sandbox import Sandbox


class Draft(Struct, frozen=True):
    kept: Path | None  # the task file; None if there is none, and `problem` then says why
    problem: str
    usage: Usage


async def draft(words: Words, prepared: Prepared, config: Config, server: str | None, agent: str | None) -> Draft:
    """A draft for the base of `prepared`. It is in `FUSION_HOME` before anything else can go wrong."""
    (folder := fusion_home() / "drafts").mkdir(exist_ok=True)
    run, agent = prepared.request, agent or next(iter(config.tournament.candidates), None)
    request = DraftRequest(words.text, run.base, run.gate, agent, run.project)
    view = await ask(request, prepared, config, server)
    tokens = f", {view.usage.tokens:,} tokens" if view.usage.tokens else ""
    outcome.tell(f"The draft's cost: {wording.cost(view.usage)}{tokens}.")
    try:
        (kept := folder / f"{view.draft}.md").write_text(task_file(view.answer, words, view.agent), encoding="utf-8")
    except BadInput as error:
        declined = view.reason and '"declined"' in view.answer
        cause = view.reason if declined or not view.answer else "; ".join(filter(None, [view.reason, str(error)]))
        problem = f"{view.agent} drafted no task: {one_line(cause or str(error)).rstrip('.')}."
        if said := "\n\n".join(filter(None, [view.answer, view.transcript])):
            (output := folder / f"{view.draft}.txt").write_text(said, encoding="utf-8")
            problem += f" All that it said is in {output}."
        return Draft(None, f"{problem} Write the criteria yourself, or try `fusion draft --agent NAME`.", view.usage)
    if view.reason:
        outcome.warn(f"{view.agent}: {one_line(view.reason)}")
    return Draft(kept, "", view.usage)


async def ask(
    request: DraftRequest,
    prepared: Prepared,
    config: Config,
    server: str | None,
    *,
    key: str | None = None,
    sandbox: Sandbox | None = None,
) -> DraftView:
    """The draft, once it has ended. `key` finds one that a server has begun; here, an interrupted one is gone."""
    if server:
        return await _on_server(server, request, prepared, key)
    return await _embedded(config, request, prepared, sandbox)


async def _begin(lead: client.Client, request: DraftRequest, prepared: Prepared, key: str | None = None) -> DraftView:
    sent = await prepared.send(lead)
    view = await lead.draft(replace(request, base=sent.base), by=client.local_user(), key=key)
    outcome.tell(f"{one_line(view.agent)} is reading the repository at {request.base.commit[:12]}, to draft a task.")
    return view


async def _ended(lead: client.Client, view: DraftView) -> DraftView:
    pause = 0.05
    while view.state != "ended":
        await asyncio.sleep(pause := min(2 * pause, 1))
        view = await lead.drafted(view.draft)
    return view


async def _on_server(server: str, request: DraftRequest, prepared: Prepared, key: str | None) -> DraftView:
    async with client.connect(server) as lead:
        view = await _begin(lead, request, prepared, key)
        try:
            return await _ended(lead, view)
        except BaseException:
            outcome.tell(f"The draft goes on at the server, which keeps it at /v1/drafts/{view.draft}.")
            raise


async def _embedded(config: Config, request: DraftRequest, prepared: Prepared, sandbox: Sandbox | None) -> DraftView:
    from fusion_cli.local import embedded

    sandbox = sandbox or embedded.sandbox_for(prepared.request.origin)
    async with embedded.local_lead(config) as lead:
        view = await _begin(lead, request, prepared)
        worker = embedded.work("candidate-runner", lead, sandbox, [config.agents[view.agent].pool], slots=1)
        return await embedded.alongside(_ended(lead, view), lead.serve(), worker)
