"""What workers do about a spent budget, `--jobs`, and faults of their own."""

import asyncio
import json
import shutil
import sys
from importlib import import_module

import msgspec
import pytest
from msgspec.structs import replace

from fusion_candidate_runner.service import handle
from fusion_contracts.messages import subjects
from fusion_contracts.messages.jobs import Failed, Finish, Produced, Result, RunCandidate, Started, Ticket, Withdraw
from fusion_runtime.bus.local import LocalBus
from fusion_runtime.worker import attempts, budget
from fusion_runtime.worker.loop import Worker
from fusion_workspace.sandbox.bubblewrap import Bubblewrap
from support.agent_bench import FIX, FIXED, AgentBench, shell
from support.project import until, writes
from support.sandboxes import ISOLATING, sandbox_for

ROLE = "candidate-runner"
PAID = f"""{FIX}; echo '{{"usage": {{"usd": 1}}}}' > "$FUSION_REPORT" """


class Lead:
    """The test's side of the bus, before a real candidate-runner with one slot."""

    def __init__(self, folder):
        self.bench, self.bus, self.work = AgentBench(folder), LocalBus(folder / "runs"), folder / "work"

    async def send(self, job, script, **settings):
        agent = shell(script, **settings)
        message = RunCandidate(Ticket("run", job, self.bench.ticket.contract), self.bench.base, agent)
        await self.bus.send(subjects.work(ROLE, "default"), msgspec.json.encode(message))

    async def say(self, word):
        await self.bus.announce(subjects.CONTROL, msgspec.json.encode(word))

    async def hear(self, seconds=60):
        delivery = await self.bus.take(subjects.result(ROLE), seconds)
        return delivery and msgspec.json.decode(delivery.data, type=Result)

    async def result(self):
        assert isinstance(await self.hear(), Started)
        return await self.hear()

    async def found(self, pattern):
        return await asyncio.to_thread(until, lambda: next(self.work.glob(pattern), None))


def play(folder, script, *, isolation="", handler=handle):
    async def main():
        lead = Lead(folder)
        places = {"bus": lead.bus, "store": lead.bench.store, "cache": folder / "cache", "work": lead.work}
        worker = Worker(ROLE, handler, **places, sandbox=sandbox_for(isolation), environ=lead.bench.environ)
        working = asyncio.create_task(worker.run())
        try:
            await script(lead)
        finally:
            working.cancel()
            await asyncio.wait([working])

    asyncio.run(main())


def test_finish_cuts_off_the_running_agent_and_answers_the_queued_one_without_starting_it(tmp_path):
    async def script(lead):
        await lead.send("running", f"{FIX}; touch ~/waiting; sleep 300")
        await lead.send("queued", FIX)
        await lead.found("*/*/home/waiting")
        await lead.say(Finish(["running", "queued"]))
        cut, skipped = await lead.result(), await lead.hear()
        assert (cut.status, cut.cut_off, lead.bench.read(cut, "calc.py")) == ("produced", True, FIXED)
        assert (skipped.status, skipped.cause, skipped.cut_off, skipped.usage.usd) == ("error", "budget", True, 0)

    play(tmp_path, script)


def test_the_next_agent_waits_until_the_lead_has_counted_the_last(tmp_path, monkeypatch):
    async def script(lead):
        await lead.send("first", PAID)
        await lead.send("second", PAID)
        assert (await lead.result()).usage.usd == 1
        assert await lead.hear(0.3) is None
        await lead.say(Withdraw(["first"]))
        assert (await lead.result()).status == "produced"

    monkeypatch.setattr(budget, "COUNTING", 300)
    play(tmp_path, script)


def test_a_lead_that_says_nothing_does_not_idle_the_worker(tmp_path, monkeypatch):
    async def script(lead):
        await lead.send("first", PAID)
        await lead.send("second", PAID)
        assert [(await lead.result()).status for _ in range(2)] == ["produced"] * 2

    monkeypatch.setattr(budget, "COUNTING", 0.01)
    play(tmp_path, script)


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("lost", ["work", "checkout"])
def test_a_job_whose_folder_vanishes_is_done_again_and_both_tries_count(tmp_path, switchboard, isolation, lost):
    source = (
        f"from urllib.request import *; build_opener(ProxyHandler({{}})).open({json.dumps(switchboard.url('agent'))})"
    )

    async def script(lead):
        switchboard.hold("agent")
        await lead.send("job", f"{sys.executable} -c '{source}'; {PAID}", hosts=[switchboard.host])
        await asyncio.to_thread(until, lambda: switchboard.calls["agent"])
        shutil.rmtree(lead.work if lost == "work" else await lead.found("*/*/checkout"))
        switchboard.release("agent")
        result = await lead.result()
        assert (lead.bench.changed(result), lead.bench.read(result, "calc.py")) == (["calc.py"], FIXED)
        assert (switchboard.calls["agent"], result.usage.usd) == (2, None if lost == "work" else 2)

    play(tmp_path, script, isolation=isolation)


def test_a_sandbox_that_does_not_start_loses_the_job_and_blames_no_entry(tmp_path, monkeypatch):
    async def script(lead):
        await lead.send("job", FIX)
        result = await lead.result()
        assert isinstance(result, Failed)
        assert "The sandbox did not start" in result.reason

    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho no namespace is left >&2; exit 1\n")
    program.chmod(0o755)
    refusing = Bubblewrap(sandbox_for("bubblewrap")._host, str(program))
    monkeypatch.setattr(attempts, "RETRY_PAUSES", (0,))
    play(tmp_path, script, handler=lambda job, bench: handle(job, replace(bench, sandbox=refusing)))


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (lambda job, context: import_module("fusion_absent"), "ModuleNotFoundError: No module named 'fusion_absent'"),
        (lambda job, context: Produced(job.ticket, "failed", reason="\udcff"), "UnicodeEncodeError"),
    ],
    ids=["in the role's code", "in the loop"],
)
def test_a_fault_of_our_own_ends_the_job_at_once_with_its_cause(tmp_path, monkeypatch, handler, cause):
    async def script(lead):
        await lead.send("job", FIX)
        result = await lead.result()
        assert isinstance(result, Failed)
        assert cause in result.reason

    monkeypatch.setattr(attempts, "RETRY_PAUSES", ())
    play(tmp_path, script, handler=handler)


def test_with_jobs_1_the_budget_stops_queued_agents_and_judges_still_sit_together(project, switchboard):
    project.agent("paid", switchboard.call("agent") + writes({"calc.py": FIXED.decode()}))
    for judge in ("one", "two"):
        project.judge(judge, switchboard.call("judge"))
    project.tournament(candidates=["paid"] * 30, jury=["one", "two"])
    project.config["budget"] = {"usd": 0.5}
    switchboard.hold("judge")
    with project.start(*project.run_args("--json", "--jobs", "1")) as process:
        try:
            until(lambda: switchboard.calls["judge"] == 2, 60)
        finally:
            switchboard.release("judge")
        view = json.loads(process.communicate()[0])
    assert (view["state"], switchboard.calls["agent"]) == ("ready", 2)
