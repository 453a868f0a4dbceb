"""Drafts. Each is one job and no run, so it has no log: its order and its latest result are notes in `records`."""

import asyncio
import time
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.api.drafts import NO_RUN, DraftRequest, DraftView
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.errors import BadInput, Conflict, NotFound
from fusion_contracts.messages import jobs, subjects
from fusion_contracts.settings.config import Config
from fusion_contracts.usage import FREE
from fusion_lead.storage import ledger
from fusion_runtime.bus import Bus
from fusion_runtime.store import Store

_WITH_PRIVATE_FILES = "drafts/v1/private/"


class _Order(Struct, frozen=True):
    job: jobs.DraftTask
    agent: str
    project: str
    by: str
    at: float
    queue_timeout: float
    counted: bool = False  # toward its project's dollars a day


def drafter(request: DraftRequest, config: Config) -> str:
    name = request.agent or next(iter([*config.tournament.candidates, *config.agents]), None)
    if name is None:
        raise BadInput("there is no agent to draft with; add one under [agents], as `fusion init` does")
    if name not in config.agents:
        raise BadInput(f'the agent "{name}" is not defined; the lead has: {", ".join(config.agents) or "none"}')
    return name


class Drafts:
    def __init__(self, bus: Bus, store: Store) -> None:
        self._bus, self._store = bus, store

    async def open(self, draft: str, request: DraftRequest, config: Config, *, by: str) -> DraftView:
        """Send the job, or find the draft that has this name."""
        order = await asyncio.to_thread(self._place, draft, request, config, by)
        view = await asyncio.to_thread(self.view, draft)
        if view.state == "queued":
            subject = subjects.work("candidate-runner", order.job.agent.pool)
            await self._bus.send(subject, msgspec.json.encode(order.job), key=draft)
        return view

    def has(self, draft: str) -> bool:
        return self._order(draft) is not None

    def view(self, draft: str) -> DraftView:
        if (order := self._order(draft)) is None:
            raise NotFound(f"there is no draft {draft}")
        view = DraftView(draft=draft, project=order.project, agent=order.agent, state="ended")
        if data := self._read(draft, "result"):
            result = msgspec.json.decode(data, type=jobs.Produced | jobs.Failed)
            if isinstance(result, jobs.Failed):
                return replace(view, reason=result.reason)
            said = self._store.get("transcripts", result.transcript) if result.transcript else b""
            told = {"answer": result.proposal, "reason": result.reason, "usage": result.usage}
            return replace(view, transcript=said.decode(errors="replace"), **told)
        late, who = time.time() - order.at - order.queue_timeout, f'candidate-runner in pool "{order.job.agent.pool}"'
        if self._read(draft, "started") is None:
            reason = f"no {who} took the job within {order.queue_timeout:g} s; is one running?"
            return replace(view, reason=reason, usage=FREE) if late > 0 else replace(view, state="queued")
        if late > 2 * order.job.agent.timeout:
            return replace(view, reason=f"a {who} took the job and never answered")
        return replace(view, state="running")

    def under_way(self, project: str) -> list[str]:
        """The project's drafts that have not ended. They are noted only while it has a `runs_at_once`."""
        found = []
        for key in self._store.note_keys("records", f"drafts/v1/open/{project}/"):
            if self.view(draft := key.rpartition("/")[2]).state == "ended":
                self._store.remove_note("records", key)
            else:
                found.append(draft)
        return found

    def private_files(self) -> Iterator[tuple[str, str, bool]]:
        """For each draft that was sent private files: its project, their archive, and whether it has ended."""
        for key in self._store.note_keys("records", _WITH_PRIVATE_FILES):
            draft = key.removeprefix(_WITH_PRIVATE_FILES)
            order = self._order(draft)
            private = order.job.base.private if order else None
            if order and private and self._store.has("trees", private.archive):
                yield order.project, private.archive, self.view(draft).state == "ended"
            else:
                self._store.remove_note("records", key)

    def file(self, result: jobs.Result) -> bool:
        """Keep what a worker says. Returns whether the lead is done with the job."""
        draft = result.ticket.job
        order = self._order(draft)
        if isinstance(result, jobs.Started):
            if self.view(draft).state == "ended":
                return True
            self._write(draft, "started", result)
        elif isinstance(result, jobs.Produced | jobs.Failed) and order and not self._read(draft, "result"):
            if order.counted and isinstance(result, jobs.Produced):
                name = f"draft-{draft}"  # a run with the same idempotency key has the same id
                ledger.enter(self._store, order.project, name, order.at, result.usage.usd or 0)
            self._write(draft, "result", result)
        return not isinstance(result, jobs.Started)

    def _place(self, draft: str, request: DraftRequest, config: Config, by: str) -> _Order:
        name = drafter(request, config)
        gate = replace(config.gate_for(request.gate), setup=None, env=[], services={})  # reading needs none
        contract = Contract.freeze(request.as_run().task, gate, request.base.commit)
        ticket = jobs.Ticket(NO_RUN, draft, self._store.put("contracts", contract.render()))
        if order := self._order(draft):
            if (order.job.ticket, order.agent) != (ticket, name):
                raise Conflict(f"this idempotency key already started draft {draft} with another request")
            return order
        agent = config.agents[name].confined() if request.backtest else config.agents[name]
        job = jobs.DraftTask(ticket, request.base, agent, backtest=request.backtest)
        counted = config.server.ceiling(request.project).usd_per_day is not None
        order = _Order(job, name, request.project, by, time.time(), config.server.queue_timeout, counted)
        self._write(draft, "order", order)
        if request.base.private:
            self._store.write_note("records", _WITH_PRIVATE_FILES + draft, b"")
        if config.server.ceiling(request.project).runs_at_once:
            self._store.write_note("records", f"drafts/v1/open/{request.project}/{draft}", b"")
        return order

    def _order(self, draft: str) -> _Order | None:
        data = self._read(draft, "order")
        return msgspec.json.decode(data, type=_Order) if data else None

    def _read(self, draft: str, part: str) -> bytes | None:
        return self._store.read_note("records", f"drafts/v1/{draft}/{part}")

    def _write(self, draft: str, part: str, value: Struct) -> None:
        self._store.write_note("records", f"drafts/v1/{draft}/{part}", msgspec.json.encode(value))
