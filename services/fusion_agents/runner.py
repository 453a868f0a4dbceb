"""Checkout, `setup`, the agent, and the tree that it leaves: the path of every candidate and integrator."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from fusion_agents.instructions.probe_scripts import write_scripts
from fusion_agents.instructions.rules import with_rules
from fusion_agents.presets import PRESETS
from fusion_agents.program import ending
from fusion_agents.program.credentials import find_program, grant, key_variables, not_installed
from fusion_agents.program.ending import Ending
from fusion_agents.program.preset import ApiError, CannotStart, ModelAccess, Reading, Session
from fusion_agents.prompts import fence
from fusion_agents.proxy import upstream
from fusion_agents.report import Filed, closing_words, read_report
from fusion_contracts import limits
from fusion_contracts.api.drafts import PROPOSAL_CHARS
from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.artifacts.inquiries import Probe
from fusion_contracts.artifacts.trees import NESTED
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.messages.jobs import DraftTask, Produced, RunCandidate, RunIntegrator
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.text import clip, one_line, plain_newlines
from fusion_contracts.usage import Usage, total
from fusion_runtime.system.error_lines import error_lines
from fusion_runtime.system.files import is_folder
from fusion_runtime.worker.budget import not_started
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import BUDGET, Command, Outcome
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.paths import shown
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.reuse import Reuse
from fusion_workspace.project.secrets import Secrets, named_secrets
from fusion_workspace.project.setup import project_path, start_of
from fusion_workspace.project.workdir import Workdir

if TYPE_CHECKING:
    from fusion_agents.proxy.server import Proxy

OUTPUT_BYTES = 4 * limits.MIB  # of each stream
_SETUP_LOG_CHARS = 8_000
_LEFT_OUT = 50  # folders that a result names
_LINGER_SECONDS = 1.0
_NO_SERVICES = (
    "The services are not running beside you, for the reason below. Whatever answers on their ports is someone"
    " else's: do not connect to it, or run tests that would."
)

# An agent may commit, as many are trained to. Fusion keeps the tree and drops the commits.
_GIT_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Fusion"), ("EMAIL", "fusion@localhost"))
}


@dataclass(frozen=True)
class Assignment:
    job: RunCandidate | RunIntegrator
    brief: bytes
    prompt: Callable[[str], str]  # given the log of a `setup` that failed, or ""
    probes: Mapping[str, Probe] = field(default_factory=dict)  # that it may run, by name


def run_agent(assignment: Assignment, context: JobContext) -> Produced:
    try:
        produced = _Attempt(assignment, context).run()
    except (CannotStart, BadInput) as error:
        reason = clip(f"the agent was not started: {error}")
        cause = error.cause if isinstance(error, CannotStart) else "not_started"
        produced = Produced(assignment.job.ticket, "error", reason=reason, usage=total(context.spent), cause=cause)
    # Without the last reading, the lead would add the one before to the usage.
    return structs.replace(produced, metered=context.meter.reading())


class _Attempt:
    def __init__(self, assignment: Assignment, context: JobContext) -> None:
        self.assignment, self.context = assignment, context
        self.job, self.contract = assignment.job, context.contract(assignment.job.ticket)
        self.settings: AgentSettings = self.job.agent
        self.start, self.integrating = self.job.start, isinstance(self.job, RunIntegrator)
        self.drafts = isinstance(self.job, DraftTask)
        self.preset = PRESETS[self.settings.kind]
        self.program = find_program(self.preset, self.settings, context.environ)
        setup = self.contract.gate.setup_timeout if self.contract.gate.setup else 0
        self.access: ModelAccess = grant(self.preset, self.settings, context.environ, setup)
        self.held_key = upstream.held_key(self.settings, self.access)
        given_to_setup = [(name, context.environ.get(name, "")) for name in self.contract.gate.env]
        self.secrets = Secrets({**named_secrets(given_to_setup), **self.access.secrets})
        self.workspace = Workspace(context.store, context.cache, self.job.base, context.scratch / "git")
        self.workdir = Workdir(context, self.contract, self.workspace, self.start)
        self.checkout, self.folder = self.workdir.checkout, context.scratch / "agent"

    def run(self) -> Produced:
        orders = self.assignment.prompt(self._set_up())
        prompt = with_rules(orders, self.workspace, self.contract.gate.dir, shell=self.preset.shell)
        mark = self.workspace.mark(self.checkout)
        if self.context.finish.is_set():
            return not_started(self.job.ticket, total(self.context.spent))
        with self._proxy() as proxy:
            given = proxy or self
            session = Session(given.settings, given.access, prompt, self.checkout, self.folder)
            outcome = self.workdir.run(self._command(session, proxy))
            unstarted, service_log = outcome.unstarted, ""
            if unstarted:  # the gate says whose fault that is, and mending it may be this agent's work
                service_log = self._redact(f"{unstarted}\n{outcome.stdout.decode(errors='replace')}")
                session = replace(session, prompt=f"{prompt}\n\n{_NO_SERVICES}\n\n{fence(service_log)}")
                outcome = self.context.sandbox.run(self._command(session, proxy), self.context.stop)
        reading = self.preset.read(session, outcome)
        filed = read_report(self.folder / "report.json", reading.message)
        # A tool's own count is better than what its model wrote in a report.
        stated = filed.usage if filed.usage and self.settings.kind == "command" else reading.usage
        self.context.spent.append(self._priced(proxy.usage(stated) if proxy else stated, proxy))
        # No sandbox lets an agent remove the folder itself.
        if not is_folder(self.checkout) and self.context.sandbox.isolation != "degraded":
            raise Broken("the agent's checkout vanished while it ran")
        # JSON has many ways to spell a secret, so a report that holds one is not redacted but left out.
        log = _transcript(outcome, "" if self.secrets.found_in(*filed.texts) else filed.text)
        error = reading.error and replace(reading.error, text=self._redact(reading.error.text))

        theirs = []
        if self.contract.gate.services:
            added = [change.path for change in self.workspace.changes(self.start)] if self.start else []
            theirs = self.workdir.services.written([*self.workspace.base_paths(), *added])
        theirs += self.workdir.private.copies_in(self.checkout)
        log += f"\n--- services\n{service_log}" * bool(service_log)
        log += "\n--- left out of the entry\n" * bool(theirs) + "".join(f"{shown(path)}\n" for path in theirs)

        tree = None
        refusal = ending.turned_away(error, self._credential())
        cut = refusal or ending.cut_short(outcome, error)
        end = self._without_entry(cut, filed, "" if refusal else log)  # a server may quote the key that it refuses
        if end is None and self.drafts:
            end = cut or self._with_tree(self.job.base.tree, outcome, error, None, filed)
        if end is None:
            try:
                discard = [*self.contract.gate.discard, *self.preset.litter, *map(_only, theirs)]
                secrets = [*self.secrets.forms(), *self.workdir.private.secrets.forms()]
                tree = self.workspace.capture(self.checkout, self.start, mark, discard=discard, secrets=secrets)
                end = self._with_tree(tree, outcome, error, cut, filed)
            except BadEntry as fault:
                end = Ending("failed", str(fault))
                if cut:
                    end = replace(cut, status="failed", reason=f"{cut.reason}; {fault}", cut_off=True)

        filed.dispositions = [
            Disposition(self._redact(one.graft), one.status, self._redact(one.reason)) for one in filed.dispositions
        ]
        snapshot = self.workspace.commit(tree, self.contract.title) if tree and end.status == "produced" else None
        refused = replace(reading, refused=[*map(self._redact, reading.refused)]).note()
        left_out = [clip(one_line(self._redact(shown(folder)))) for folder in self.workspace.left_out[:_LEFT_OUT]]
        nested = NESTED + ", ".join(left_out) if left_out else ""
        reason = "; ".join(filter(None, [end.reason, filed.note(), refused, unstarted, nested]))
        return Produced(
            self.job.ticket,
            end.status,
            snapshot,
            reason=clip(one_line(self._redact(reason))),
            dispositions=filed.clipped_dispositions() if snapshot and self.integrating else [],
            usage=total(self.context.spent),
            transcript=self.context.store.put("transcripts", self._redact(log).encode()),
            isolation=self.context.sandbox.isolation,
            cut_off=end.cut_off,
            closing_words=self._closing_words(reading, outcome),
            proposal=self._proposal(filed, reading) if self.drafts else "",
            models=[self._redact(model) for model in self.context.meter.models()],
            held_key=self.held_key,
            cause=end.cause,
            left_out=left_out,
        )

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

    def _redact(self, text: str) -> str:
        """An agent may well read an included file, so to print one costs it nothing."""
        return self.workdir.private.hidden.redact(self.secrets.redact(text))

    def _proposal(self, filed: Filed, reading: Reading) -> str:
        if self.secrets.leaked([*filed.texts, reading.message], self._is_public):
            return ""
        return clip(self._redact(filed.text or reading.message), PROPOSAL_CHARS).encode(errors="replace").decode()

    def _closing_words(self, reading: Reading, outcome: Outcome) -> str:
        if self.settings.kind != "command":
            return closing_words(self._redact(reading.message))
        printed = plain_newlines(self._redact(outcome.stdout.decode(errors="replace")))
        return closing_words(printed.strip().rpartition("\n\n")[2])

    def _set_up(self) -> str:
        """Run `setup`, and return its log if it failed. An integrator goes on: that may be what it is to salvage."""
        outcome = Reuse(self.workdir, self.job.ticket.run).set_up()
        if outcome is None or outcome.exit_code == 0 or outcome.exceeded == BUDGET:
            return ""
        how = f"exceeded {outcome.exceeded}" if outcome.exceeded else f"exited with status {outcome.exit_code}"
        log = self._redact((outcome.stdout + outcome.stderr).decode(errors="replace"))
        if self.start is None:
            raise CannotStart(f"`setup` {how}: {' | '.join(error_lines(log))}")
        return f"{log[-_SETUP_LOG_CHARS:]}\n`setup` {how}".strip()

    def _command(self, session: Session, proxy: "Proxy | None") -> Command:
        launch = self.preset.launch(session)
        protocol = {
            "FUSION_ROLE": "integrator" if self.integrating else "drafter" if self.drafts else "candidate",
            "FUSION_BRIEF": session.write("brief.json", self.assignment.brief),
            "FUSION_REPORT": str(self.folder / "report.json"),
        }
        env = {**_GIT_IDENTITY, **session.access.passed, **launch.env, **self.settings.vars, **protocol}
        env |= proxy.env if proxy else {}
        if probes := self.assignment.probes:
            env["FUSION_PROBES"] = write_scripts(session, probes, self.contract.gate.dir, env)
        return Command(
            argv=[*self.program, *launch.args, *self.settings.args],
            cwd=start_of(self.checkout, self.contract.gate.dir) or self.checkout,
            home=self.workdir.home,
            timeout=self.settings.timeout,
            network="host",
            env=env,
            path=project_path(self.checkout, self.contract.gate.dir),
            write=[self.checkout, self.folder],
            read=[Path(path).expanduser() for path in (*self.settings.read, *self.contract.gate.read)],
            stdin=(launch.preamble + session.prompt).encode(errors="replace") if launch.prompt_on_stdin else b"",
            output_bytes=OUTPUT_BYTES,
            memory_mb=self.contract.gate.memory_mb,
            processes=self.contract.gate.processes,
            finished=self.preset.finished,
            linger=_LINGER_SECONDS,
            cut_off=proxy.cut if proxy else self.context.finish,
            rootless=bool(self.contract.gate.services),
        )

    def _without_entry(self, cut: Ending | None, filed: Filed, log: str) -> Ending | None:
        """An ending that the tree cannot change."""
        if name := self.secrets.leaked([log, *filed.texts], self._is_public):
            return Ending("failed", f"a secret ({name}) is in its output or its report, and was not stored")
        if cut and not cut.cut_off:
            return cut
        return Ending("declined", filed.declined) if filed.declined else None

    def _with_tree(
        self, tree: str, outcome: Outcome, error: ApiError | None, cut: Ending | None, filed: Filed
    ) -> Ending:
        changed = tree != (self.start or self.job.base).tree
        if cut:
            return ending.entered(cut) if changed else cut
        said = self._redact((outcome.stderr.strip() or outcome.stdout).decode(errors="replace"))
        end = ending.completed(outcome, error, changed=changed, last_words=said)
        if changed or error or (end.status == "produced" and filed.dispositions):
            return end
        if outcome.exit_code in (126, 127):
            return Ending("error", f"{not_installed(self.preset, self.program[0])} ({end.reason})", cause="not_started")
        if unset := [name for name in self.settings.env if name not in self.context.environ]:
            how = end.reason or "it changed nothing"
            return Ending(
                "error", f"`env` names {', '.join(unset)}, not set where the agent runs; {how}", cause="not_started"
            )
        return end

    def _is_public(self, value: str) -> bool:
        return value in self.contract.body or bool(self.workspace.base_contains([value]))

    def _credential(self) -> str:
        if self.access.login:
            return f"the log-in of `{self.preset.program}`"
        if self.access.key:
            return self.access.key.variable
        return f"none was given; set {' or '.join(key_variables(self.preset, self.settings)) or '`key`'}"


def _only(path: str) -> str:
    """The .gitignore pattern for this one path."""
    return "/" + re.sub(r"([][*?\\ ])", r"\\\1", path)


def _transcript(outcome: Outcome, report: str) -> str:
    parts = {
        "stdout": outcome.stdout.decode(errors="replace"),
        "stderr": outcome.stderr.decode(errors="replace"),
        "report": report,
    }
    heading = f"fusion transcript 1: {outcome.seconds:.1f} s, exit status {outcome.exit_code}\n"
    return heading + "".join(f"\n--- {name}\n{text}" for name, text in parts.items() if text)
