"""Follow-ups that are asked for on `fusion ui`'s page. Each runs as with `--detach`, so it outlives the page."""

import asyncio
from typing import Any

from fusion_cli.local import embedded
from fusion_cli.runs.background import detach
from fusion_cli.runs.follow_up import with_config, with_files
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.api.views import RunView
from fusion_lead.api.pages.runs import Starter
from fusion_lead.service import Lead


def child_starter(reader: Lead) -> Starter:
    started: set[str] = set()

    async def start(run: str, asked: FollowUp, **asker: Any) -> RunView:
        parent = await reader.view(run)
        asked, config = with_config(asked, parent, named=None, server=None)
        # The background process has nobody to tell that it lacks a sandbox.
        await asyncio.to_thread(embedded.sandbox_for, parent.origin, on_terminal=False)
        async with embedded.local_lead(config) as lead:
            child = await lead.follow_up(run, await with_files(asked, parent, lead), **asker)
        if child.state == "running" and child.run not in started:
            started.add(child.run)
            detach(child.run)
        return child

    return start
