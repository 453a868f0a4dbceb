"""From a worker's result to a fact, with the reading and writing that this takes."""

from msgspec import Struct

from fusion_contracts.artifacts.evidence import Evidence
from fusion_contracts.artifacts.inquiries import Inquiry, ProbeEvidence
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.artifacts.verdicts import read_reply, read_verdict
from fusion_contracts.errors import CorruptArtifact
from fusion_contracts.log import events as ev
from fusion_contracts.log.ballots import Vote
from fusion_contracts.messages import jobs
from fusion_contracts.text import clip
from fusion_lead.integration.briefs import write_briefs
from fusion_lead.jury.ballots import vote_of
from fusion_lead.jury.inquiries.answers import next_packet
from fusion_lead.jury.inquiries.probes import store_probes
from fusion_lead.jury.packing.packets import build_packets
from fusion_lead.rules.state import Round, Run
from fusion_lead.rules.within.jobs import job_of
from fusion_lead.storage.archive import Archive, has_markers


def fact_of(run: Run, order: ev.Order, result: jobs.Result | None, archive: Archive) -> ev.JobEvent:
    """The fact that a result amounts to. A job that the lead does itself has none, and is done here.

    Raises `CorruptArtifact` for a result that is not what the job asked for.
    """
    if isinstance(result, jobs.Failed):
        return ev.JobFailed(order.job, clip(result.reason), result.cause)
    job = job_of(run, order)
    if not isinstance(result, job.RESULT):
        raise CorruptArtifact(f"a {order.kind} job was answered with a result of the kind {type(result).__name__}")
    return job.fact(result, _Records(archive))


class _Records(Struct, frozen=True):
    archive: Archive

    def evidence(self, digest: str) -> Evidence:
        return self.archive.evidence(digest)

    def diff(self, run: Run, snapshot: Snapshot) -> tuple[str, int]:
        return self.archive.put_diff(run.spec.base, snapshot)

    def marked(self, diff: str) -> list[str]:
        return [file.path for file in self.archive.changes(diff) if has_markers(file)]

    def reply(self, digest: str) -> bytes:
        return self.archive.get("verdicts", digest)

    def vote(self, round_: Round, seat: int, packet: str, reply: bytes) -> Vote:
        shown = self.archive.packet(packet)
        return vote_of(read_verdict(reply, shown), shown, round_, seat)

    def inquiry(self, run: Run, packet: str, reply: bytes) -> list[str] | None:
        said = read_reply(reply, self.archive.packet(packet))
        return store_probes(run, said, self.archive) if isinstance(said, Inquiry) else None

    def probed(self, digest: str) -> ProbeEvidence:
        return self.archive.probed(digest)

    def answers(self, run: Run, round_: Round, seat: int) -> str:
        return next_packet(run, round_, seat, self.archive)

    def briefs(self, run: Run, round_: Round) -> list[str]:
        return write_briefs(run, round_, self.archive)

    def packets(self, run: Run, round_: Round) -> tuple[list[ev.SeatPacket], ev.Blinding]:
        return build_packets(run, round_, self.archive)
