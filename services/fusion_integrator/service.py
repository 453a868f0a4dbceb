"""Makes a final: by running an agent on the winner's tree, or on its own refuted final, with the lead's brief."""

from fusion_agents import prompts
from fusion_agents.instructions.prompt_values import prompt_values
from fusion_agents.runner import run_agent
from fusion_contracts.artifacts.briefs import Brief
from fusion_contracts.errors import Broken
from fusion_contracts.messages.jobs import Job, Produced, RunIntegrator
from fusion_contracts.settings.config import PromptName
from fusion_integrator.record import probes_of, record_of
from fusion_runtime.store import parsed
from fusion_runtime.worker.context import JobContext


def handle(job: Job, context: JobContext) -> Produced:
    if not isinstance(job, RunIntegrator):
        raise Broken(f"an integrator cannot do a {type(job).__name__} job")
    stored = context.store.get("briefs", job.brief)
    brief = parsed(stored, Brief, f"brief {job.brief}")
    name: PromptName = "repair" if job.repair else "integrator"
    values = prompt_values(context.store.get("contracts", job.ticket.contract), job.agent)
    values |= {
        "brief": brief,
        "view": brief.view,
        "grafts": brief.grafts,
        "context": brief.context_payload,
        "record": record_of(brief, can_read=bool(values["shell"])),
    }

    def prompt(setup_log: str) -> str:
        return prompts.render(name, "fusion_integrator", job.prompts, context, setup_log=setup_log, **values)

    return run_agent(job, context, stored, prompt, probes_of(brief))
