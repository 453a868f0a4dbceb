"""What a run is likely to cost: each seat as in recent runs, or else at its model's price."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from fusion_cli import outcome
from fusion_cli.client import Client
from fusion_cli.runs.planning.workplace import Workplace
from fusion_cli.terminal.layout import section
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Tier
from fusion_contracts.errors import FusionError
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.judges import JudgeSettings
from fusion_contracts.text import counted, one_line
from fusion_contracts.usage import Price, Usage
from fusion_lead.admission.freeze import escalates
from fusion_lead.rules.counting.grafts import may_integrate, may_mend
from fusion_lead.views.words.wording import dollars

Role = Literal["agent", "judge"]

_RECENT = 10  # each is replayed from its log, which delays the start
_NOTHING_YET = (
    "nothing can be estimated yet: the server chooses the seats, and shows no recent run. Start a first one within a "
    "budget or, for a rough guess, list the server's `candidates` and `jury` under [tournament] in fusion.toml"
)
_UNKNOWN_MODEL = Price(input=5, output=25)
# The least and the most that a seat with no past is taken to use. A cached token counts as a tenth of one.
_ASSUMED = {
    "agent": (Usage(100_000, 10_000), Usage(800_000, 60_000)),
    "judge": (Usage(10_000, 2_000), Usage(200_000, 15_000)),
}


class Estimate(Struct, frozen=True):
    """A range of dollars, which has no end if there is nothing to go by. Estimates add up."""

    low: float = 0.0
    high: float = 0.0
    basis: tuple[str, ...] = ()  # what it rests on, a line each

    def __add__(self, other: "Estimate") -> "Estimate":
        basis = tuple(dict.fromkeys(self.basis + other.basis))
        return Estimate(round(self.low + other.low, 6), round(self.high + other.high, 6), basis)

    def __str__(self) -> str:
        if self.high == math.inf:
            return "unknown"
        low, high = dollars(self.low), dollars(self.high)
        return f"about {low}" if low == high else f"{low} to {high}"

    def figures(self) -> dict[str, float | None]:
        return {"low": self.low, "high": self.high} if self.high < math.inf else {"low": None, "high": None}


def report(parts: list[Estimate], budget: float | None, lines: list[str], fields: Mapping[str, object] | None) -> None:
    """Print the sum of the tasks' estimates: as JSON, with `fields`, or else as text, with `lines`."""
    whole = sum(parts, Estimate())
    if fields:
        outcome.print_json({**whole.figures(), "basis": whole.basis, "budget": budget, **fields})
        return
    lines = [f"Estimate   {whole}, for {counted(len(parts), 'task')}. Nothing was spent.", *lines]
    if budget and budget < whole.high:
        lines.append(f"Budget     {dollars(budget)}, so agents may be stopped early")
    outcome.print_text("\n".join([*lines, *section("Basis", whole.basis)]))


async def recent_runs(lead: Client, project: str) -> list[RunView]:
    """The latest runs that went from a task to a decision, and cost something."""
    page = await lead.runs(projects=None if project == "default" else [project], limit=2 * _RECENT)
    whole = [run for run in page.runs if run.state in ("ready", "shipped", "rejected") and not run.parent]
    past = []
    for run in [run for run in whole if run.known_usd or run.usd][:_RECENT]:
        with suppress(FusionError):  # an old run's trouble must not stop a new one
            past.append(await lead.view(run.run))
    return past


def of_task(request: RunRequest, place: Workplace, past: Sequence[RunView], *, drafts: bool) -> Estimate:
    """A run and, with `drafts`, its draft, whose agent reads the code and writes none."""
    config = Config() if place.server else place.config  # a server's agents are its own, whatever this file defines
    run = _of_run(request, "high" if drafts else request.task.tier, config, past)  # a drafter may choose any tier
    if not drafts:
        return run
    names = request.candidates or place.config.tournament.candidates
    seat = _of_seat("agent", names[0] if names else "(the server's first)", config, past)
    basis = (*seat.basis, "a draft is taken to cost a tenth to a half of its agent's seat")
    return run + Estimate(seat.low / 10, seat.high / 2, basis)


def _of_run(request: RunRequest, tier: Tier, config: Config, past: Sequence[RunView]) -> Estimate:
    """From the shortest way through one run to the whole field with a round of integrators. `config` has the models."""
    tournament = request.tournament
    if tournament is None or not tournament.jury:
        return _of_whole_runs(past)

    def seats(role: Role, names: Iterable[str]) -> Estimate:
        return sum((_of_seat(role, name, config, past) for name in names), Estimate())

    candidates = request.candidates or tournament.candidates
    agents, jury = seats("agent", candidates), seats("judge", tournament.jury)
    qa = seats("judge", [tournament.qa or tournament.jury[0]])
    least = most = agents + jury + qa
    if escalates(request, tournament):
        least = seats("agent", candidates[:1]) + qa
        most += qa + Estimate(basis=("a run that escalates costs least if its first agent is enough",))
    if may_integrate(tournament, tier) or may_mend(tournament):
        most += seats("agent", (seat.agent for seat in tournament.integrators)) + jury
        most += Estimate(basis=("the high end has one round of integrators, and a repair costs that again",))
    return Estimate(least.low, most.high, most.basis)


def _of_whole_runs(past: Sequence[RunView]) -> Estimate:
    if not past:
        return Estimate(0, math.inf, (_NOTHING_YET,))
    costs = [view.known_usd for view in past]
    basis = f"the seats are the server's, so this is the known cost of its {counted(len(costs), 'recent run')}"
    return Estimate(min(costs), max(costs), (basis,))


def _of_seat(role: Role, name: str, config: Config, past: Sequence[RunView]) -> Estimate:
    costs = [usage.usd for view in past for usage in _usages(view, role, name) if usage.usd is not None]
    if costs:
        low, high, source = min(costs), max(costs), f"as in {counted(len(costs), 'recent seat')}"
    else:
        price, whose = _price(config.agents.get(name) if role == "agent" else config.judges.get(name))
        least, most = _ASSUMED[role]
        low, high = ((it.input_tokens * price.input + it.output_tokens * price.output) / 1e6 for it in (least, most))
        source = (
            f"if it reads {least.input_tokens:,} to {most.input_tokens:,} tokens and writes {least.output_tokens:,} to "
            f"{most.output_tokens:,}, at ${price.input:g} and ${price.output:g} a million ({whose})"
        )
    return Estimate(low, high, (one_line(f"{role} {name}: {Estimate(low, high)} a seat, {source}"),))


def _usages(view: RunView, role: Role, name: str) -> Iterator[Usage]:
    """What each seat of that name used, where it got to do its work."""
    if role == "judge":
        return (one.usage for jury in view.juries for one in jury.ballots if one.judge == name and one.verdict)
    entries = (entry for entry in view.entries if entry.status != "error")
    return (one.usage for entry in entries for one in entry.submissions if one.author == name and one.by_agent)


def _price(settings: AgentSettings | JudgeSettings | None) -> tuple[Price, str]:
    """A seat's price, and where that is from."""
    if settings and settings.price:
        return settings.price, "its `price`"
    if not settings or not settings.model:
        return _UNKNOWN_MODEL, "a guess, since its model is not known"
    from fusion_agents import prices

    if listed := prices.listed_rate(settings.model):
        return listed, f"the list's price of {settings.model}"
    return prices.guess(settings.model), f"a high guess, since the list lacks {settings.model}"
