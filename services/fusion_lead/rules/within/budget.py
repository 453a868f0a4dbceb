"""What a run has spent."""

from collections import Counter
from collections.abc import Iterator

from fusion_contracts.log.events import Order
from fusion_contracts.names import Purpose
from fusion_contracts.usage import Usage, total
from fusion_lead.rules.state import Run

COST_LINES = ("candidates", "jury", "integrators", "qa")
CHARGED_TO: dict[Purpose, dict[str, str]] = {  # the cost line of each kind of job in a new round
    "candidates": {"produce": "candidates", "judge": "jury"},
    "integration": {"produce": "integrators", "judge": "jury"},
    "repair": {"produce": "integrators", "judge": "jury"},
    "qa": {"judge": "qa"},
}
_VERDICT = Usage(input_tokens=40_000, usd=0.5)  # a guess at one seat with its inquiries, until the run has seen one
_STEPS = 25  # so what the lead has yet to count, of all agents together, is at most 4% of the budget


def charges(run: Run) -> Iterator[tuple[str, Usage]]:
    for round_ in run.rounds:
        yield from ((round_.cost_lines["produce"], submission.usage) for submission in round_.submissions.values())
        yield from ((round_.cost_lines["judge"], ballot.usage) for ballot in round_.ballots.values())
        yield from ((round_.cost_lines["judge"], one.usage) for made in round_.inquiries.values() for one in made)
    for meter in run.meters.values():
        yield run.rounds[meter.order.round].cost_lines["produce"], meter.usage
    for order in (*run.abandoned, *_uncounted_tries(run)):
        if line := run.rounds[order.round].cost_lines.get(order.kind):
            yield line, Usage()


def _uncounted_tries(run: Run) -> list[Order]:
    """The paid jobs that were started again, where nothing says all that the lost try had spent."""
    if not run.policy.charges_lost_attempts:
        return []
    paid = [order for order in run.restarted if order.kind == "judge" or run.starts_agent(order)]
    lost = Counter(order.job for order in paid) - Counter(it.order.job for it in run.meters.values() if it.final)
    return [order for order in paid if order.job in lost]


def by_line(run: Run) -> dict[str, Usage]:
    spent = list(charges(run))
    lines = dict.fromkeys([*run.spec.cost_lines, *(line for line, _ in spent)])
    return {line: total(usage for charged, usage in spent if charged == line) for line in lines}


def known_usd(run: Run) -> float:
    return round(sum((usage.usd or 0.0 for _, usage in charges(run)), 0.0), 6)


def _tokens(run: Run) -> int:
    return sum(usage.tokens for _, usage in charges(run))


def is_estimated(run: Run) -> bool:
    return any(usage.estimated for _, usage in charges(run))


def _spent_of(run: Run, whole: float) -> str:
    about = "an estimated " if is_estimated(run) else ""
    return f"{about}${known_usd(run):g} of a budget of ${whole:g} was spent"


def exhausted(run: Run) -> str | None:
    """Which limit has been reached, if any."""
    budget = run.spec.budget
    if budget.usd is not None and known_usd(run) >= budget.usd:
        return _spent_of(run, budget.usd)
    if budget.tokens is not None and (tokens := _tokens(run)) >= budget.tokens:
        return f"{tokens:,} of a budget of {budget.tokens:,} tokens were spent"
    seconds = run.elapsed - (run.queued if run.policy.queued_time_is_free else 0)
    if budget.minutes is not None and seconds >= 60 * budget.minutes:
        return f"the budget of {budget.minutes:g} minutes was spent"
    return None


def step(run: Run, seats: int, usd_per_day: float | None = None) -> Usage | None:
    """How much one of a round's agents may spend before the lead has to count it."""
    budget, parts = run.spec.budget, _STEPS * seats
    usd = min((most for most in (budget.usd, usd_per_day) if most is not None), default=None)
    if usd is None and budget.tokens is None:
        return None
    return Usage(max(1, budget.tokens // parts) if budget.tokens else 0, usd=usd and usd / parts)


def left_to_judges(run: Run) -> str | None:
    """Why agents have to stop although the budget is not spent, if they do. Only metered ones can, in time."""
    budget, orders = run.spec.budget, (pending.order for pending in run.pending.values())
    if not run.meters or (budget.usd is None and budget.tokens is None):
        return None
    if not any(map(run.starts_agent, orders)):
        return None
    seen = [round_.usage_of(seat) for round_ in run.rounds for seat in round_.ballots]
    rest = "and the rest is kept for the jury and QA"
    seats = len(run.spec.tournament.jury) + 1

    def agents_part(whole: float, verdicts: list[float], guess: float) -> float:
        needed = seats * max(verdicts, default=guess)
        least, most = whole / 20, whole / (2 if verdicts else 4)
        return whole - max(least, min(needed, most))

    usd, priced = known_usd(run), [usage.usd for usage in seen if usage.usd is not None]
    if budget.usd is not None and usd >= agents_part(budget.usd, priced, _VERDICT.usd or 0):
        return f"{_spent_of(run, budget.usd)}, {rest}"
    tokens = _tokens(run)
    if budget.tokens is not None and tokens >= agents_part(budget.tokens, [it.tokens for it in seen], _VERDICT.tokens):
        return f"{tokens:,} of a budget of {budget.tokens:,} tokens were spent, {rest}"
    return None
