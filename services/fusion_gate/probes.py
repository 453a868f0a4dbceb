"""Judges' probes, run on one commit: with no network, no hidden test and none of the person's files."""

import posixpath

import msgspec

from fusion_contracts import limits
from fusion_contracts.artifacts.inquiries import Probe, ProbeEvidence, ProbeRun
from fusion_contracts.messages.jobs import RunProbes
from fusion_contracts.names import digest_of
from fusion_contracts.settings.gate import Check
from fusion_contracts.text import clip, one_line
from fusion_gate.files import File
from fusion_gate.running.checkout import Checkout, Checkouts, Obstructed
from fusion_runtime.store import parsed
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.paths import folders_of, is_plain
from fusion_workspace.project.probing import probe_network

_NAME_BYTES, _PATH_BYTES = 255, 1000


class Probing:
    """One checkout serves them all, unless a probe leaves a mark on it."""

    def __init__(self, job: RunProbes, context: JobContext) -> None:
        self._job, self._context = job, context
        self._checkouts = Checkouts(job, context)
        self._unusable = ""

    def evidence(self) -> ProbeEvidence:
        job, isolation = self._job, self._context.sandbox.isolation
        runs = {digest: self._run(digest) for digest in dict.fromkeys(job.probes)}
        self._checkouts.close()
        return ProbeEvidence(job.ticket.job, job.ticket.contract, (job.entry or job.base).commit, isolation, runs)

    def _run(self, digest: str) -> ProbeRun:
        probe = parsed(self._context.store.get("evidence", digest), Probe, f"probe {digest}")
        if not (network := probe_network(self._context.sandbox)):
            return ProbeRun(ran=False, note="this gate has no sandbox that keeps a probe from the network")
        folder = self._checkouts.contract.gate.dir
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
        note = outcome.ending if outcome.exceeded else ""
        return ProbeRun(True, outcome.exit_code, output, note, digest_of(whole.encode()) if output != whole else None)

    def _checkout(self) -> Checkout | None:
        workdir = self._checkouts.last
        if not self._unusable and (workdir is None or workdir.spoiled):
            workdir = self._checkouts.fresh(self._job.entry)
            if failure := workdir.set_up():
                self._unusable = f"`setup` failed: {failure.ending}"
        return None if self._unusable else workdir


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
