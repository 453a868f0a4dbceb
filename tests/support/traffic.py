"""Many runs at once on a cluster, through the CLI's own client."""

import asyncio
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

from msgspec import structs

from fusion_cli.client.remote import remote_lead
from fusion_cli.inputs.task import read_task
from fusion_cli.repository.repository import Repository
from fusion_cli.submit.request import prepare
from fusion_lead.config import read_config


def submit(cluster, count, numbered_from=0):
    """Submits the project's task `count` times at once, and gives the runs' ids. Each contract says `Run NUMBER.`"""
    project = cluster.project
    config, repository = read_config(project.write_config()), Repository.open(project.repo)
    with patch.dict("os.environ", FUSION_HOME=str(project.home)):
        prepared = prepare(*read_task(project.task), config, repository, Path(mkdtemp(dir=project.folder)))

    async def all_of_them():
        async with remote_lead(cluster.url, cluster.token) as lead:
            await prepared.send(lead)
            requests = [_numbered(prepared.request, numbered_from + number) for number in range(count)]
            return [view.run for view in await asyncio.gather(*(lead.submit(one, by="test") for one in requests))]

    return asyncio.run(all_of_them())


def _numbered(request, number):
    return structs.replace(request, task=structs.replace(request.task, body=f"Run {number}.\n"))


def ended(cluster, runs):
    """Each run's view, once it has ended."""

    async def all_of_them():
        async with remote_lead(cluster.url, cluster.token) as lead:
            return [[view async for view in lead.follow(run)][-1] for run in runs]

    return asyncio.run(all_of_them())
