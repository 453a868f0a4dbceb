"""Asks a lead for a draft, and keeps whatever comes back."""

import asyncio
from pathlib import Path

from fusion_cli import client, outcome
from fusion_cli.drafting.task_file import task_file
from fusion_cli.inputs.words import Words
from fusion_cli.local import embedded
from fusion_cli.submit.request import Prepared
from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.settings.config import Config
from fusion_contracts.text import one_line
from fusion_lead.service import Lead
from fusion_lead.views.words import wording
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.sandbox import Sandbox


async def ask(
    text: str,
    prepared: Prepared,
    config: Config,
    server: str | None,
    *,
    agent: str | None = None,
    key: str | None = None,
    sandbox: Sandbox | None = None,
) -> DraftView:
    """A draft for that run, once it has ended. `key` finds one that a server has begun."""
    run = prepared.request
    agent = agent or next(iter(run.candidates or config.tournament.candidates), None)
    sandbox = None if server else sandbox or embedded.sandbox_for(run.origin)
    async with client.connect(server, config) as lead:
        base = (await prepared.send(lead)).base
        request = DraftRequest(text, base, run.gate, agent, run.project, backtest=run.backtest)
        view = await lead.draft(request, by=client.local_user(), key=key if server else None)
        outcome.tell(f"{one_line(view.agent)} is reading the repository at {base.commit[:12]}, to draft a task.")
        if sandbox and isinstance(lead, Lead):
            worker = embedded.work("candidate-runner", lead, sandbox, [config.agents[view.agent].pool], slots=1)
            return await embedded.alongside(_ended(lead, view), lead.serve(), worker)
        try:
            return await _ended(lead, view)
        except BaseException:
            outcome.tell(f"The draft goes on at the server, which keeps it at /v1/drafts/{view.draft}.")
            raise


async def _ended(lead: client.Client, view: DraftView) -> DraftView:
    pause = 0.05
    while view.state != "ended":
        await asyncio.sleep(pause := min(2 * pause, 1))
        view = await lead.drafted(view.draft)
    return view


def keep(view: DraftView, words: Words) -> Path:
    """The draft as a task file in `FUSION_HOME`. If it makes no task, what the agent said is kept there instead."""
    (folder := fusion_home() / "drafts").mkdir(exist_ok=True)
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
        raise Broken(f"{problem} Write the criteria yourself, or try `fusion draft --agent NAME`.") from error
    if view.reason:
        outcome.warn(f"{view.agent}: {one_line(view.reason)}")
    return kept
