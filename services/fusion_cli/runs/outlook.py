"""What `run` says before it spends: the seats, the likely cost, and the criteria."""

import argparse
from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from fusion_cli import outcome
from fusion_cli.client import Client
from fusion_cli.runs import estimate
from fusion_cli.runs.estimate import Estimate
from fusion_cli.runs.plan import Planned
from fusion_cli.terminal.layout import columns, quoted
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.settings.config import Config, Tournament
from fusion_contracts.text import counted
from fusion_lead.admission.freeze import escalates
from fusion_lead.views.words.wording import dollars

_MARGIN = " " * 11


async def tell(lead: Client, planned: list[Planned], config: Config, server: str | None) -> None:
    outcome.tell(_seats(planned))
    if past := await estimate.recent_runs(lead, planned[0].prepared.request.project):
        whole = sum(_estimates(planned, config, server, past), Estimate())
        outcome.tell(f"Estimate   {whole}; --estimate says why")


async def print_estimate(lead: Client, planned: list[Planned], config: Config, args: argparse.Namespace) -> None:
    past = await estimate.recent_runs(lead, planned[0].prepared.request.project)
    parts = list(zip(planned, _estimates(planned, config, args.server, past), strict=True))
    whole, budget = sum((part for _, part in parts), Estimate()), config.budget.usd
    if args.json:
        tasks = [{"task": each.name, "low": part.low, "high": part.high} for each, part in parts]
        outcome.print_json({**structs.asdict(whole), "budget": budget, "tasks": tasks})
        return
    lines = [f"Estimate   {whole}, for {counted(len(parts), 'task')}. Nothing was spent."]
    if len(parts) > 1:
        lines += [_MARGIN + line for line in columns([(quoted(each.name, 60), str(part)) for each, part in parts])]
    if budget and budget < whole.high:
        lines.append(f"Budget     {dollars(budget)}, so agents may be stopped early")
    outcome.print_text("\n".join([*lines, _seats(planned), "Basis      " + f"\n{_MARGIN}".join(whole.basis)]))


def _estimates(planned: list[Planned], config: Config, server: str | None, past: list[RunView]) -> list[Estimate]:
    models = Config() if server else config  # a server's agents are its own, whatever this file defines
    return [
        estimate.of_run(each.prepared.request, models, past)
        + (estimate.of_draft(each.prepared.request, models, past) if each.words else Estimate())
        for each in planned
    ]


def _seats(planned: list[Planned]) -> str:
    request = planned[0].prepared.request
    tournament = request.tournament or Tournament()
    agents = request.candidates or tournament.candidates
    roles = {
        "candidates": [*agents, *(entry.author for entry in request.given)],
        "jury": tournament.jury,
        "integrators": [seat.agent for seat in tournament.integrators if tournament.integrate != "never"],
        "QA": [tournament.qa] if tournament.qa else tournament.jury[:1],
    }
    parts = [f"{role}: {_names(names)}" for role, names in roles.items() if names]
    if request.tournament is None:
        parts.append("the others are the server's" if parts else "those of the server's tournament")
    start = _start(planned, quoted(agents[0], 60) if agents else "the first agent")
    return "Seats      " + "; ".join(parts) + (f"\n{_MARGIN}{start}" if start else "")


def _start(planned: list[Planned], first: str) -> str:
    """Which runs start small, in words."""
    small = [each for each in planned if _escalates(each.prepared.request)]
    if not small:
        return ""
    when = "" if len(small) == len(planned) else f"in {len(small)} of {len(planned)} runs, "
    if any(each.words and not each.words.settings.tier and _is_up_to_tier(each.prepared.request) for each in small):
        when = "if the draft's tier is low or medium, "
    if small[0].prepared.request.tournament is None and small[0].prepared.request.task.escalate is None:
        when += "unless the server says otherwise, "
    return f"{when}{first} starts alone, with QA; the other seats are filled only if it falls short"


def _escalates(request: RunRequest) -> bool:
    return escalates(request, request.tournament or Tournament())


def _is_up_to_tier(request: RunRequest) -> bool:
    return request.task.escalate is None and (request.tournament or Tournament()).escalate is None


def tell_paths(task: Task) -> None:
    for name, patterns in {"Scope": task.scope, "Unlock": task.unlock}.items():
        if patterns:
            outcome.tell(f"{name:<11}{quoted(', '.join(patterns), 1000)}")


def tell_criteria(view: RunView) -> None:
    """The criteria as the lead froze them."""
    lines = [f"{criterion.id}  {quoted(criterion.text, 1000)}" for criterion in view.criteria]
    outcome.tell("Criteria   " + f"\n{_MARGIN}".join(lines))


def _names(names: Iterable[str]) -> str:
    return ", ".join(quoted(name, 60) + (f" x{seats}" if seats > 1 else "") for name, seats in Counter(names).items())
