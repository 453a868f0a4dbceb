"""What `run` says before it spends: the seats, the likely cost, and the criteria."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from fusion_cli import client, outcome
from fusion_cli.runs.planning import estimate
from fusion_cli.runs.planning.estimate import Estimate
from fusion_cli.runs.planning.plan import Planned
from fusion_cli.runs.planning.workplace import Workplace
from fusion_cli.terminal.layout import columns, quoted, section
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import FusionError
from fusion_contracts.settings.config import Tournament
from fusion_lead.admission.freeze import escalates


async def tell(lead: client.Client, planned: list[Planned], place: Workplace) -> None:
    outcome.tell(_seats(planned))
    with suppress(FusionError):  # a token may submit and not read
        if past := await estimate.recent_runs(lead, place.project):
            outcome.tell(f"Estimate   {sum(_estimates(planned, place, past), Estimate())}; --estimate says why")


async def print_estimate(planned: list[Planned], place: Workplace, *, as_json: bool) -> None:
    async with client.connect(place.server) as lead:
        parts = _estimates(planned, place, await estimate.recent_runs(lead, place.project))
    named = list(zip((each.name for each in planned), parts, strict=True))
    rows = columns([(quoted(name, 60), str(part)) for name, part in named]) if len(parts) > 1 else []
    fields = {"tasks": [{"task": name, **part.figures()} for name, part in named]}
    estimate.report(parts, place.config.budget.usd, [*section("", rows), _seats(planned)], fields if as_json else None)


def _estimates(planned: list[Planned], place: Workplace, past: list[RunView]) -> list[Estimate]:
    return [estimate.of_task(each.prepared.request, place, past, drafts=bool(each.words)) for each in planned]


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
    if not tournament.jury:
        parts.append("the others are the server's" if parts else "those of the server's tournament")
    start = _start(planned, quoted(agents[0], 60) if agents else "the first agent")
    return "\n".join(section("Seats", ["; ".join(parts), *start]))


def _start(planned: list[Planned], first: str) -> list[str]:
    """Which runs start small, in words."""
    small = [each for each in planned if _escalates(each.prepared.request)]
    if not small:
        return []
    when = "" if len(small) == len(planned) else f"in {len(small)} of {len(planned)} runs, "
    if any(each.words and not each.words.settings.tier and _is_up_to_tier(each.prepared.request) for each in small):
        when = "if the draft's tier is low or medium, "
    request = small[0].prepared.request
    if _is_up_to_tier(request) and not (request.tournament and request.tournament.jury):
        when += "unless the server says otherwise, "
    return [f"{when}{first} starts alone, with QA; the other seats are filled only if it falls short"]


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
    outcome.tell("\n".join(section("Criteria", lines)))


def _names(names: Iterable[str]) -> str:
    return ", ".join(quoted(name, 60) + (f" x{seats}" if seats > 1 else "") for name, seats in Counter(names).items())
