"""A worker's part in keeping to a run's budget: an agent that it does not start, and when to take the next."""

import asyncio
from contextlib import suppress

from fusion_contracts.messages.jobs import Produced, Ticket
from fusion_contracts.usage import Usage

SPENT = "the run's budget was spent"
COUNTING = 5.0  # seconds that the lead gets to count a cost; one that is away must not idle the worker


def not_started(ticket: Ticket, usage: Usage) -> Produced:
    reason = f"the agent was not started: {SPENT}"
    return Produced(ticket, "error", reason=reason, usage=usage, cut_off=True, cause="budget")


async def until_counted(result: Produced, counted: asyncio.Event) -> None:
    """Wait for the lead to count an agent's cost, which may spend the budget of the agent that is next in the queue."""
    if result.usage.usd or result.usage.tokens:
        with suppress(TimeoutError):
            await asyncio.wait_for(counted.wait(), COUNTING)
