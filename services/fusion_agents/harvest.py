"""What an agent left, as a result: its tree, how it ended, and what it said, with no secret in any of them."""

from msgspec import Struct
from msgspec.structs import replace

from fusion_agents.presets import PRESETS
from fusion_agents.program import ending
from fusion_agents.program.credentials import credential, not_installed
from fusion_agents.program.ending import Ending
from fusion_agents.program.preset import ApiError, ModelAccess, Reading
from fusion_agents.proxy import upstream
from fusion_agents.report import Filed, closing_words
from fusion_contracts.api.drafts import PROPOSAL_CHARS
from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.artifacts.trees import NESTED
from fusion_contracts.messages.jobs import DraftTask, Produced, RunCandidate, RunIntegrator
from fusion_contracts.text import clip, one_line, plain_newlines
from fusion_contracts.usage import total
from fusion_runtime.worker.sandbox import Outcome
from fusion_workspace.git.capturing.capture import Mark
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.paths import escaped, shown
from fusion_workspace.git.writing import WritingWorkspace
from fusion_workspace.project.secrets import Secrets, named_secrets
from fusion_workspace.project.workdir import Workdir

_LEFT_OUT = 50  # folders that a result names


class Ran(Struct, frozen=True):
    """An agent's run that is over."""

    mark: Mark  # the checkout before it began
    outcome: Outcome
    reading: Reading
    filed: Filed
    unstarted: str | None  # why the gate's services did not run beside it
    service_log: str


class Harvest:
    def __init__(
        self,
        job: RunCandidate | RunIntegrator,
        workspace: WritingWorkspace,
        workdir: Workdir,
        access: ModelAccess,
        program: str,
    ) -> None:
        self.job, self.settings, self.start = job, job.agent, job.start
        self.workspace, self.workdir, self.access = workspace, workdir, access
        self.context, self.contract, self.checkout = workdir.context, workdir.contract, workdir.checkout
        self.preset, self.program = PRESETS[job.agent.kind], program
        self.integrating, self.drafts = isinstance(job, RunIntegrator), isinstance(job, DraftTask)
        given_to_setup = [(name, self.context.environ.get(name, "")) for name in self.contract.gate.env]
        self.secrets = Secrets({**named_secrets(given_to_setup), **self.access.secrets})

    def produced(self, ran: Ran) -> Produced:
        outcome, reading, filed = ran.outcome, ran.reading, ran.filed
        # JSON has many ways to spell a secret, so a report that holds one is not redacted but left out.
        log = _transcript(outcome, "" if self.secrets.found_in(*filed.texts) else filed.text)
        error = reading.error and replace(reading.error, text=self.redact(reading.error.text))

        theirs = []
        if self.contract.gate.services:
            added = [change.path for change in self.workspace.changes(self.start)] if self.start else []
            theirs = self.workdir.services.written([*self.workspace.base_paths(), *added])
        theirs += self.workdir.private.copies_in(self.checkout)
        if ran.service_log:
            log += f"\n--- services\n{ran.service_log}"
        if theirs:
            log += "\n--- left out of the entry\n" + "".join(f"{shown(path)}\n" for path in theirs)

        tree = None
        refusal = ending.turned_away(error, credential(self.preset, self.settings, self.access))
        cut = refusal or ending.cut_short(outcome, error)
        end = self._without_entry(cut, filed, "" if refusal else log)  # a server may quote the key that it refuses
        if end is None and self.drafts:
            end = cut or self._with_tree(self.job.base.tree, outcome, error, None, filed)
        if end is None:
            try:
                discard = [*self.contract.gate.discard, *self.preset.litter]
                discard += [f"/{escaped(path)}" for path in theirs]
                secrets = [*self.secrets.forms(), *self.workdir.private.secrets.forms()]
                tree = self.workspace.capture(self.checkout, self.start, ran.mark, discard=discard, secrets=secrets)
                end = self._with_tree(tree, outcome, error, cut, filed)
            except BadEntry as fault:
                end = Ending("failed", str(fault))
                if cut:
                    end = replace(cut, status="failed", reason=f"{cut.reason}; {fault}", cut_off=True)

        filed.dispositions = [
            Disposition(self.redact(one.graft), one.status, self.redact(one.reason)) for one in filed.dispositions
        ]
        snapshot = None
        if tree and end.status == "produced":
            snapshot = self.workspace.commit(tree, self.contract.title, self.job.provenance)
        refused = replace(reading, refused=[*map(self.redact, reading.refused)]).note()
        left_out = [clip(one_line(self.redact(shown(folder)))) for folder in self.workspace.left_out[:_LEFT_OUT]]
        nested = NESTED + ", ".join(left_out) if left_out else ""
        reason = "; ".join(filter(None, [end.reason, filed.note(), refused, ran.unstarted, nested]))
        return Produced(
            self.job.ticket,
            end.status,
            snapshot,
            reason=clip(one_line(self.redact(reason))),
            dispositions=filed.clipped_dispositions() if snapshot and self.integrating else [],
            usage=total(self.context.spent),
            transcript=self.context.store.put("transcripts", self.redact(log).encode()),
            isolation=self.context.sandbox.isolation,
            cut_off=end.cut_off,
            closing_words=self._closing_words(reading, outcome),
            proposal=self._proposal(filed, reading) if self.drafts else "",
            models=[self.redact(model) for model in self.context.meter.models()],
            held_key=upstream.held_key(self.settings, self.access),
            cause=end.cause,
            left_out=left_out,
            refused_hosts=sorted(map(self.redact, self.context.refused)),
        )

    def redact(self, text: str) -> str:
        """An agent may well read an included file, so to print one costs it nothing."""
        return self.workdir.private.hidden.redact(self.secrets.redact(text))

    def _proposal(self, filed: Filed, reading: Reading) -> str:
        if self.secrets.leaked([*filed.texts, reading.message], self._is_public):
            return ""
        return clip(self.redact(filed.text or reading.message), PROPOSAL_CHARS).encode(errors="replace").decode()

    def _closing_words(self, reading: Reading, outcome: Outcome) -> str:
        if self.settings.kind != "command":
            return closing_words(self.redact(reading.message))
        printed = plain_newlines(self.redact(outcome.stdout.decode(errors="replace")))
        return closing_words(printed.strip().rpartition("\n\n")[2])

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
        said = self.redact((outcome.stderr.strip() or outcome.stdout).decode(errors="replace"))
        end = ending.completed(outcome, error, changed=changed, last_words=said)
        if changed or error or (end.status == "produced" and filed.dispositions):
            return end
        if outcome.exit_code in (126, 127):
            return Ending("error", f"{not_installed(self.preset, self.program)} ({end.reason})", cause="not_started")
        if unset := [name for name in self.settings.env if name not in self.context.environ]:
            how = end.reason or "it changed nothing"
            return Ending(
                "error", f"`env` names {', '.join(unset)}, not set where the agent runs; {how}", cause="not_started"
            )
        return end

    def _is_public(self, value: str) -> bool:
        return value in self.contract.body or bool(self.workspace.base_contains([value]))


def _transcript(outcome: Outcome, report: str) -> str:
    parts = {
        "stdout": outcome.stdout.decode(errors="replace"),
        "stderr": outcome.stderr.decode(errors="replace"),
        "report": report,
    }
    heading = f"fusion transcript 1: {outcome.seconds:.1f} s, exit status {outcome.exit_code}\n"
    return heading + "".join(f"\n--- {name}\n{text}" for name, text in parts.items() if text)
