from contextlib import closing

import pytest
from msgspec import structs

from fusion_contracts.settings.config import Tournament
from support.hosted import HostedLead


@pytest.fixture(scope="module")
def lead(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, closing(HostedLead(tmp_path_factory.mktemp("hosted"))) as lead:
        patch.setenv("FUSION_HOME", str(lead.project.home))
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield lead


@pytest.fixture(scope="module")
def prepared(lead):
    prepared = lead.prepare()
    for token in ("payments", "search", "both", "operator"):
        lead.remote(token, prepared.send)
    return prepared


@pytest.fixture(scope="module")
def waiting(prepared):
    """A request whose run stays `running`, since no worker serves its agent's pool."""
    return structs.replace(prepared.request, tournament=Tournament(candidates=["unserved"], jury=["fair"]))


@pytest.fixture(scope="module")
def finish(lead, prepared):
    """Runs a whole tournament, with scripted agents and judges, and gives its last view."""

    async def tournament(client):
        started = await client.submit(prepared.request, by="ignored")
        return [view async for view in client.follow(started.run)][-1]

    def finish(token="payments"):
        view = lead.remote(token, tournament)
        assert view.state == "ready", view.reason
        return view

    return finish


@pytest.fixture(scope="module")
def ready(finish):
    """A run of `payments` that waits for a person. Tests leave it so."""
    return finish()
