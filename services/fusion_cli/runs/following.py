"""Sees a run through to its end."""

from fusion_cli.client import Client
from fusion_cli.local import embedded
from fusion_cli.terminal.live import watch
from fusion_contracts.api.views import RunView
from fusion_lead.service import Lead
from fusion_runtime.worker.sandbox import Sandbox


async def to_its_end(lead: Client, view: RunView, *, resume: bool, sandbox: Sandbox | None = None) -> RunView:
    """Drive the run in this process, or follow it on its server."""
    if view.state != "running":
        return view
    if isinstance(lead, Lead):
        return await embedded.drive(lead, view.run, sandbox or embedded.sandbox_for(view.origin), resume=resume)
    return await watch(lead.follow(view.run))
