"""Makes a candidate, with an agent on the base or on an entry to revise, or from a patch. It also drafts tasks."""

import msgspec

from fusion_agents import prompts
from fusion_agents.instructions.prompt_values import prompt_values
from fusion_agents.runner import run_agent
from fusion_contracts.artifacts.briefs import CandidateBrief
from fusion_contracts.errors import Broken
from fusion_contracts.messages.jobs import ApplyPatch, DraftTask, Job, Produced, RunCandidate
from fusion_contracts.text import clip
from fusion_contracts.usage import FREE
from fusion_runtime.worker.context import JobContext
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.writing import WritingWorkspace


def handle(job: Job, context: JobContext) -> Produced:
    if isinstance(job, DraftTask):
        return _draft(job, context)
    if isinstance(job, RunCandidate):
        return _run_candidate(job, context)
    if isinstance(job, ApplyPatch):
        return _apply_patch(job, context)
    raise Broken(f"a candidate-runner cannot do a {type(job).__name__} job")


def _run_candidate(job: RunCandidate, context: JobContext) -> Produced:
    values = prompt_values(context.store.get("contracts", job.ticket.contract), job.agent)
    brief = msgspec.json.encode(msgspec.convert(values, CandidateBrief))

    def prompt(_setup_log: str) -> str:
        return prompts.render(
            "candidate", "fusion_candidate_runner", job.prompts, context, revising=bool(job.start), **values
        )

    return run_agent(job, context, brief, prompt, probes={})


def _draft(job: DraftTask, context: JobContext) -> Produced:
    values = prompt_values(context.store.get("contracts", job.ticket.contract), job.agent)
    contract = context.contract(job.ticket)
    brief = {"format": 1, "request": contract.body, "checks": values["checks"]}
    values |= brief | {"gate": contract.gate, "backtest": job.backtest}
    prompt = prompts.built_in("draft", "fusion_candidate_runner", context, **values)
    return run_agent(job, context, msgspec.json.encode(brief), lambda _: prompt, probes={})


def _apply_patch(job: ApplyPatch, context: JobContext) -> Produced:
    contract = context.contract(job.ticket)
    workspace = WritingWorkspace(context.store, context.cache, job.base, context.scratch)
    try:
        tree, repair = workspace.apply_patch(context.store.get("trees", job.patch), discard=contract.gate.discard)
    except BadEntry as fault:
        return Produced(job.ticket, "failed", reason=clip(str(fault)), usage=FREE)
    snapshot = workspace.commit(tree, contract.title, job.provenance)
    return Produced(job.ticket, "produced", snapshot, clip(repair), usage=FREE)
