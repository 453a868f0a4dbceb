"""The gate's worker function."""

import msgspec

from fusion_contracts.errors import Broken
from fusion_contracts.messages.jobs import CrossExamine, CrossExamined, Gated, GateEntry, Job, Probed, Result, RunProbes
from fusion_gate.assessing.evidence import Gating
from fusion_runtime.worker.context import JobContext


def handle(job: Job, context: JobContext) -> Result:
    if isinstance(job, GateEntry):
        evidence = Gating(job, context).evidence()
        return Gated(job.ticket, context.store.put("evidence", msgspec.json.encode(evidence)))
    if isinstance(job, CrossExamine):
        from fusion_gate.cross.examination import CrossExamination

        first, *others = CrossExamination(job, context).by_writer()
        return CrossExamined(job.ticket, first, others)
    if isinstance(job, RunProbes):
        from fusion_gate.probes import Probing

        return Probed(job.ticket, context.store.put("evidence", msgspec.json.encode(Probing(job, context).evidence())))
    raise Broken(f"the gate was given a job of another role: {type(job).__name__}")
