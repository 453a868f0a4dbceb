"""Judges' probes, run on one commit: with no network, no hidden test and none of the person's files."""

import posixpath

import msgspec

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Probe, ProbeEvidence, ProbeRun
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.messages.jobs import RunProbes
from fusion_contracts.names import digest_of
from fusion_contracts.settings.gate import Check
from fusion_contracts.text import clip, one_line
from fusion_gate.files import File
from fusion_gate.running.checkout import Checkout, Obstructed
from fusion_gate.running.logs import ending
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.paths import folders_of, is_plain
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.probing import probe_network

_NAME_BYTES, _PATH_BYTES = 255, 1000


class Probing:
    """One checkout serves them all, unless a probe leaves a mark on it."""

    def __init__(self, job: RunProbes, context: JobContext) -> None:
        self._job, self._context = job, context
        self._contract = context.contract(job.ticket)
        self._workspace = Workspace(context.store, context.cache, job.base, context.scratch)
        self._workdir: Checkout | None = None
        self._unusable = ""

    def evidence(self) -> ProbeEvidence:
        job, isolation = self._job, self._context.sandbox.isolation
        runs = {digest: self._run(self._probe(digest)) for digest in dict.fromkeys(job.probes)}
        if self._workdir:
            self._workdir.reuse.give_back()
        return ProbeEvidence(job.ticket.job, job.ticket.contract, (job.entry or job.base).commit, isolation, runs)

    def _probe(self, digest: str) -> Probe:
        try:
            return msgspec.json.decode(self._context.store.get("evidence", digest), type=Probe)
        except msgspec.DecodeError as error:
            raise CorruptArtifact(f"probe {digest} cannot be read: {error}") from error

    def _run(self, probe: Probe) -> ProbeRun:
        if not (network := probe_network(self._context.sandbox)):
            return ProbeRun(ran=False, note="this gate has no sandbox that keeps a probe from the network")
        folder = self._contract.gate.dir
        files = {
            posixpath.normpath(posixpath.join(folder, path)): File(text.encode(), executable=True)
            for path, text in probe.files.items()
        }
        if refusal := _refusal(probe, list(files)):
            return ProbeRun(ran=False, note=refusal)
        if not (workdir := self._checkout()):
            return ProbeRun(ran=False, note=self._unusable)
        try:
            with workdir.borrowing({**dict.fromkeys(workdir.workdir.private.copies_in(workdir.checkout)), **files}):
                outcome = workdir.run(Check(probe.run, timeout=self._job.timeout, network=network))
        except Obstructed:
            return ProbeRun(ran=False, note="its files cannot be laid in this checkout")
        if outcome.unstarted:
            return ProbeRun(ran=False, note=workdir.logs.neutral(outcome.unstarted))
        output = workdir.logs.of(outcome, limits.PROBE_KEPT_CHARS)
        whole = workdir.logs.neutral(outcome.stdout.decode(errors="replace"))
        note = ending(outcome) if outcome.exceeded else ""
        return ProbeRun(True, outcome.exit_code, output, note, digest_of(whole.encode()) if output != whole else None)

    def _checkout(self) -> Checkout | None:
        if not self._unusable and (self._workdir is None or self._workdir.spoiled):
            if self._workdir:
                self._workdir.reuse.hand_over()
            job = self._job
            self._workdir = Checkout(self._context, self._contract, self._workspace, job.entry, job.ticket.run)
            if failure := self._workdir.set_up():
                self._unusable = f"`setup` failed: {ending(failure)}"
        return None if self._unusable else self._workdir


def _refusal(probe: Probe, paths: list[str]) -> str:
    if len(msgspec.json.encode(probe)) > limits.PROBE_BYTES:
        return f"a probe may have {limits.PROBE_BYTES:,} bytes at most, with its files"
    if not probe.run.strip() or "\0" in probe.run:
        return "`run` must be a line for the shell"
    folders = folders_of(paths)
    for path in paths:
        names = path.encode().split(b"/")
        fits = max(map(len, names)) <= _NAME_BYTES and len(path.encode()) <= _PATH_BYTES
        if not (is_plain(path) and fits) or path in folders:
            return f"`{clip(one_line(path), 100)}` is no place for a file in the checkout"
    return ""
