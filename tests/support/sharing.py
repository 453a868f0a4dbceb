"""A hosted lead with no workers of its own, so that a test can see its queues as a worker would."""

import asyncio
from contextlib import asynccontextmanager

import msgspec
from msgspec.structs import replace

from fusion_cli.inputs.task import read_task
from fusion_cli.repository.repository import Repository
from fusion_cli.submit.request import prepare
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.settings.config import Tournament
from fusion_lead.config import read_config
from fusion_lead.service import Lead
from fusion_lead.storage.seal import Keys
from fusion_runtime.store.folder import FolderStore

AGENTS = subjects.work("candidate-runner", "default")


async def eventually(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.02)


class Shared:
    def __init__(self, project, bus):
        self.project, self.config, state = project, read_config(project.write_config()), project.folder / "lead"
        self.store = FolderStore(state / "store")
        self.lead = Lead(bus, self.store, state / "cache", Keys.from_folder(state / "keys"), self.config, hosted=True)
        self.prepared = prepare(*read_task(project.task), self.config, Repository.open(project.repo), project.folder)

    async def submit(self, team, seats=1, *, key=None, agent="good", jury=("fair",), **fields):
        await self.prepared.send(self.lead)
        seating = Tournament(candidates=[agent] * seats, jury=list(jury))
        request = replace(self.prepared.request, **{"project": team, "tournament": seating, **fields})
        return (await self.lead.submit(request, by="test", key=key)).run

    async def depth_is(self, jobs):
        async def reached():
            return await self.lead.bus.depth(AGENTS) == jobs

        await eventually(reached)


async def take(bus, *, start=True):
    """The next agent's job, and its delivery. With `start`, the lead hears that it has begun."""
    delivery = await bus.take(AGENTS, 30)
    ticket = msgspec.json.decode(delivery.data, type=jobs.Job).ticket
    if start:
        await tell(bus, jobs.Started(ticket))
    await delivery.ack()
    return ticket, delivery


async def tell(bus, result):
    await bus.send(subjects.result("candidate-runner"), msgspec.json.encode(result))


@asynccontextmanager
async def shared_lead(project, bus):
    shared = Shared(project, bus)
    serving = asyncio.create_task(shared.lead.serve())
    try:
        yield shared
    finally:
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)
