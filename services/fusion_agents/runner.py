"""Checkout, `setup` and the agent: the path of every candidate and integrator."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fusion_agents.harvest import Harvest, Ran
from fusion_agents.instructions.probe_scripts import ProbeScripts
from fusion_agents.instructions.rules import with_rules
from fusion_agents.presets import PRESETS
from fusion_agents.program.credentials import find_program, grant
from fusion_agents.program.preset import CannotStart, Session
from fusion_agents.prompts import fence
from fusion_agents.proxy import upstream
from fusion_agents.report import read_report
from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Probe
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.messages.jobs import DraftTask, Produced, RunCandidate, RunIntegrator
from fusion_contracts.text import clip
from fusion_contracts.usage import Usage, total
from fusion_runtime.system.error_lines import error_lines
from fusion_runtime.system.files import is_folder
from fusion_runtime.worker.budget import not_started
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import BUDGET, Command, Exits
from fusion_workspace.git.writing import WritingWorkspace
from fusion_workspace.project.reusing.reuse import Reuse
from fusion_workspace.project.workdir import Workdir
from fusion_workspace.sandbox.network.hosts import named_in

if TYPE_CHECKING:
    from fusion_agents.proxy.server import Proxy

OUTPUT_BYTES = 4 * limits.MIB  # of each stream
_SETUP_LOG_CHARS = 8_000
_LINGER_SECONDS = 1.0
_NO_SERVICES = (
    "The services are not running beside you, for the reason below. Whatever answers on their ports is someone"
    " else's: do not connect to it, or run tests that would."
)

_ROLES = {RunCandidate: "candidate", RunIntegrator: "integrator", DraftTask: "drafter"}
Orders = Callable[[str], str]
"""An agent's prompt, given the log of a `setup` that failed, or nothing."""

# An agent may commit, as many are trained to. Fusion keeps the tree and drops the commits.
_GIT_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Fusion"), ("EMAIL", "fusion@localhost"))
}


def run_agent(
    job: RunCandidate | RunIntegrator, context: JobContext, brief: bytes, orders: Orders, probes: Mapping[str, Probe]
) -> Produced:
    """`probes` are those that the agent may run, by name."""
    try:
        produced = _Attempt(job, context, brief).run(orders, probes)
    except (CannotStart, BadInput) as error:
        reason = clip(f"the agent was not started: {error}")
        cause = error.cause if isinstance(error, CannotStart) else "not_started"
        produced = Produced(job.ticket, "error", reason=reason, usage=total(context.spent), cause=cause)
    # Without the last reading, the lead would add the one before to the usage.
    return replace(produced, metered=context.meter.reading())


class _Attempt:
    def __init__(self, job: RunCandidate | RunIntegrator, context: JobContext, brief: bytes) -> None:
        self.job, self.context, self.brief = job, context, brief
        self.settings, self.contract = job.agent, context.contract(job.ticket)
        self.preset = PRESETS[self.settings.kind]
        self.program = find_program(self.preset, self.settings, context.environ)
        setup = self.contract.gate.setup_timeout if self.contract.gate.setup else 0
        self.access = grant(self.preset, self.settings, context.environ, setup)
        self.workspace = WritingWorkspace(context.store, context.cache, self.job.base, context.scratch / "git")
        self.workdir = Workdir(context, self.contract, self.workspace, job.start)
        self.checkout, self.folder = self.workdir.checkout, context.scratch / "agent"
        self.harvest = Harvest(self.job, self.workspace, self.workdir, self.access, self.program[0])

    def run(self, orders: Orders, probes: Mapping[str, Probe]) -> Produced:
        prompt = with_rules(orders(self._set_up()), self.workspace, self.contract.gate.dir, shell=self.preset.shell)
        mark = self.workspace.mark(self.checkout)
        if self.context.finish.is_set():
            return not_started(self.job.ticket, total(self.context.spent))
        with self._proxy() as proxy, ExitStack() as held:
            given = proxy or self
            session = Session(given.settings, given.access, prompt, self.checkout, self.folder)
            scripts = held.enter_context(ProbeScripts(session, probes, self.workdir)) if probes else None
            outcome = self.workdir.services.run(self._command(session, proxy, scripts))
            unstarted, service_log = outcome.unstarted, ""
            if unstarted:  # the gate says whose fault that is, and mending it may be this agent's work
                service_log = self.harvest.redact(f"{unstarted}\n{outcome.stdout.decode(errors='replace')}")
                session = replace(session, prompt=f"{prompt}\n\n{_NO_SERVICES}\n\n{fence(service_log)}")
                outcome = self.context.sandbox.run(self._command(session, proxy, scripts), self.context.stop)
        reading = self.preset.read(session, outcome)
        filed = read_report(self.folder / "report.json", reading.message)
        # A tool's own count is better than what its model wrote in a report.
        stated = filed.usage if filed.usage and self.settings.kind == "command" else reading.usage
        self.context.spent.append(self._priced(proxy.usage(stated) if proxy else stated, proxy))
        # No sandbox lets an agent remove the folder itself.
        if not is_folder(self.checkout) and self.context.sandbox.isolation != "degraded":
            raise Broken("the agent's checkout vanished while it ran")
        return self.harvest.produced(Ran(mark, outcome, reading, filed, unstarted, service_log))

    def _proxy(self) -> "AbstractContextManager[Proxy | None]":
        if upstream.obstacle(self.settings, self.access):
            return nullcontext()
        from fusion_agents.proxy.server import Proxy

        return Proxy(self.settings, self.access, self.context.environ, self.context.meter, self.context.finish)

    def _priced(self, usage: Usage, proxy: "Proxy | None") -> Usage:
        if not usage.tokens or (proxy and self.context.meter.requests):
            return usage
        from fusion_agents.prices import completed

        return completed(usage, self.settings.model or "", self.settings.price)

    def _set_up(self) -> str:
        """Run `setup`, and return its log if it failed. An integrator goes on: that may be what it is to salvage."""
        outcome = Reuse(self.workdir, self.job.ticket.run).set_up()
        if outcome is None or outcome.exit_code == 0 or outcome.exceeded == BUDGET:
            return ""
        how = outcome.ending.removeprefix("it ")
        log = self.harvest.redact((outcome.stdout + outcome.stderr).decode(errors="replace"))
        if self.job.start is None:
            raise CannotStart(f"`setup` {how}: {' | '.join(error_lines(log))}")
        return f"{log[-_SETUP_LOG_CHARS:]}\n`setup` {how}".strip()

    def _exits(self, proxy: "Proxy | None") -> Exits | None:
        if self.settings.network == "host":
            return None
        models = [proxy.url] if proxy else upstream.own_servers(self.settings, self.access)
        hosts = [] if self.settings.network == "model" else [*self.workdir.hosts(), *self.settings.hosts]
        return Exits([*hosts, *named_in(models)], refused=self.context.refused)

    def _command(self, session: Session, proxy: "Proxy | None", scripts: ProbeScripts | None) -> Command:
        launch = self.preset.launch(session)
        protocol = {
            "FUSION_ROLE": _ROLES[type(self.job)],
            "FUSION_BRIEF": session.write("brief.json", self.brief),
            "FUSION_REPORT": str(self.folder / "report.json"),
        }
        env = {**_GIT_IDENTITY, **session.access.passed, **launch.env, **self.settings.vars, **protocol}
        env |= proxy.env if proxy else {}
        if scripts:
            env["FUSION_PROBES"] = str(scripts.folder)
        exits = self._exits(proxy)
        like_a_check = self.workdir.command("", self.settings.timeout, "loopback" if exits else "host", env)
        return replace(
            like_a_check,
            argv=[*self.program, *launch.args, *self.settings.args],
            exits=exits,
            write=[self.checkout, self.folder],
            read=[*map(Path, self.settings.read), *like_a_check.read],
            stdin=(launch.preamble + session.prompt).encode(errors="replace") if launch.prompt_on_stdin else b"",
            merge_output=False,
            output_bytes=OUTPUT_BYTES,
            finished=self.preset.finished,
            linger=_LINGER_SECONDS,
            cut_off=proxy.cut if proxy else self.context.finish,
        )
