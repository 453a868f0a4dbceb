"""What `run` says before it spends: the seats, what such runs have cost, and the criteria."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from statistics import median

from fusion_cli import outcome
from fusion_cli.client import Client
from fusion_cli.terminal.layout import quoted
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import FusionError
from fusion_contracts.settings.config import Tournament
from fusion_contracts.text import counted
from fusion_lead.views.words.wording import dollars

_RECENT = 10  # each is replayed from its log, which delays the start
_MARGIN = " " * 11


async def tell(lead: Client, request: RunRequest) -> None:
    outcome.tell(_seats(request))
    if cost := await _past_cost(lead, request):
        outcome.tell(cost)


def _seats(request: RunRequest) -> str:
    tournament, given = request.tournament, [entry.author for entry in request.given]
    if tournament is None:
        return "Seats      those of the server's tournament" + (f", and {_names(given)}" if given else "")
    roles = {
        "candidates": [*tournament.candidates, *given],
        "jury": tournament.jury,
        "integrators": [seat.agent for seat in tournament.integrators if tournament.integrate != "never"],
        "QA": [tournament.qa] if tournament.qa else tournament.jury[:1],
    }
    return "Seats      " + "; ".join(f"{role}: {_names(names)}" for role, names in roles.items() if names)


async def _past_cost(lead: Client, request: RunRequest) -> str:
    """What the latest whole runs with the same candidates and jury cost. Empty if no such cost is known."""
    costs = []
    with suppress(FusionError):  # a token may submit and not read, and an old run's trouble must not stop a new one
        page = await lead.runs(projects=None if request.project == "default" else [request.project], limit=2 * _RECENT)
        whole = [run for run in page.runs if run.state in ("ready", "shipped", "rejected") and not run.parent]
        for run in [run for run in whole if run.usd][:_RECENT]:
            if run.usd and (request.tournament is None or _alike(await lead.view(run.run), request)):
                costs.append(run.usd)
    if not costs:
        return ""
    which = counted(len(costs), "recent run") + (" with these candidates and jury" if request.tournament else "")
    spread = f" at the median ({dollars(min(costs))} to {dollars(max(costs))})" if len(costs) > 1 else ""
    return f"Past cost  {dollars(median(costs))}{spread}, in {which}"


def tell_paths(task: Task) -> None:
    for name, patterns in {"Scope": task.scope, "Unlock": task.unlock}.items():
        if patterns:
            outcome.tell(f"{name:<11}{quoted(', '.join(patterns), 1000)}")


def tell_criteria(view: RunView) -> None:
    """The criteria as the lead froze them."""
    lines = [f"{criterion.id}  {quoted(criterion.text, 1000)}" for criterion in view.criteria]
    outcome.tell("Criteria   " + f"\n{_MARGIN}".join(lines))


def _alike(view: RunView, request: RunRequest) -> bool:
    tournament = request.tournament or Tournament()
    authors = Counter(each.author for entry in view.entries if entry.round == 0 for each in entry.submissions)
    agents = Counter(tournament.candidates)
    judges = [ballot.judge for jury in view.juries if jury.stage == "pass1" for ballot in jury.ballots]
    same_candidates = authors >= agents and authors.total() == agents.total() + len(request.given)
    return same_candidates and sorted(judges) == sorted(tournament.jury)


def _names(names: Iterable[str]) -> str:
    return ", ".join(quoted(name, 60) + (f" x{seats}" if seats > 1 else "") for name, seats in Counter(names).items())
