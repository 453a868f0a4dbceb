"""A lead behind `--server`, with the methods and errors of `Lead`. It ignores `by` and records the token's identity."""

import asyncio
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import msgspec
from msgspec.structs import replace

from fusion_cli.client.http import PATIENCE_SECONDS, STREAM_TIMEOUT, Connection, error_of
from fusion_contracts import limits
from fusion_contracts.api.drafts import DraftRequest, DraftView
from fusion_contracts.api.http import (
    Approve,
    EntryTrees,
    Export,
    Problem,
    Reject,
    StoredBases,
    UploadBucket,
    Uploaded,
)
from fusion_contracts.api.reports import Freed, Stats
from fusion_contracts.api.requests import FollowUp, RunRequest, Shipment
from fusion_contracts.api.views import RunPage, RunSummary, RunView
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.errors import BadInput, CorruptArtifact, NotFound, Unavailable
from fusion_contracts.names import Token
from fusion_runtime.system.files import digest_of_file

T = TypeVar("T")

_JSON = {"Content-Type": "application/json"}


@asynccontextmanager
async def remote_lead(
    url: str, token: str | None, *, patience: float = PATIENCE_SECONDS, flag: str = ""
) -> AsyncIterator["RemoteLead"]:
    connection = Connection(url, token, patience)
    async with connection.http:
        yield RemoteLead(connection, flag)


class RemoteLead:
    def __init__(self, connection: Connection, flag: str = "") -> None:
        self._lead = connection
        self._flag = flag  # what a command needs at its end to reach this lead

    async def _bytes(self, path: str, **query: Any) -> bytes:
        params = {name: value for name, value in query.items() if value is not None}
        return (await self._lead.call("GET", path, params=params)).content

    async def _get(self, shape: type[T], path: str, **query: Any) -> T:
        return self._lead.decode(await self._bytes(path, **query), shape)

    def _view(self, data: bytes) -> RunView:
        view = self._lead.decode(data, RunView)
        steps = [replace(step, command=step.command + self._flag) for step in view.next]
        return replace(view, next=steps, page=view.page or f"{self._lead.url}/runs/{view.run}")

    async def _act(self, run: str, action: str, body: object = None) -> RunView:
        content = None if body is None else msgspec.json.encode(body)
        path = f"{_path(run)}/{action}"
        response = await self._lead.call("POST", path, repeatable=False, content=content, headers=_JSON)
        return self._view(response.content)

    async def has_upload(self, bucket: UploadBucket, digest: str) -> bool:
        path = f"/v1/uploads/{bucket}/{digest}"
        response = await self._lead.call("HEAD", path)
        if response.status_code not in (200, 404):
            # An answer to HEAD has no body. An empty upload is refused for the same reason, and says it.
            await self._lead.call("PUT", path, content=b"")
        return response.is_success

    async def stored_bases(self, project: str) -> list[Base]:
        """Recent bases that the lead has, newest first."""
        return (await self._get(StoredBases, "/v1/uploads/bases", project=project)).bases

    async def upload(self, bucket: UploadBucket, path: Path) -> str:
        async def chunks() -> AsyncIterator[bytes]:
            with path.open("rb") as file:
                while chunk := await asyncio.to_thread(file.read, limits.MIB):
                    yield chunk

        digest = await asyncio.to_thread(digest_of_file, path)
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(path.stat().st_size)}
        response = await self._lead.call("PUT", f"/v1/uploads/{bucket}/{digest}", content=chunks, headers=headers)
        return self._lead.decode(response.content, Uploaded).digest

    async def submit(self, request: RunRequest, *, by: str, key: str | None = None) -> RunView:
        return self._view(await self._start("/v1/runs", request, key))

    async def follow_up(self, run: str, request: FollowUp, *, by: str, key: str | None = None) -> RunView:
        route = "land" if request.landing else request.kind
        return self._view(await self._start(f"{_path(run)}/{route}", request, key))

    async def _start(self, path: str, request: object, key: str | None = None) -> bytes:
        if key is not None and not re.fullmatch(r"[!-~]{1,200}", key):
            raise BadInput(f"The idempotency key {key!r} cannot be sent. Use 1 to 200 ASCII characters and no spaces.")
        # Every try has the same key, so an answer lost on the way does not start a second run.
        headers = _JSON | {"Idempotency-Key": key or secrets.token_hex(16)}
        response = await self._lead.call("POST", path, content=msgspec.json.encode(request), headers=headers)
        return response.content

    async def draft(self, request: DraftRequest, *, by: str, key: str | None = None) -> DraftView:
        return self._lead.decode(await self._start("/v1/drafts", request, key), DraftView)

    async def drafted(self, draft: str) -> DraftView:
        return await self._get(DraftView, f"/v1/drafts/{draft}")

    async def resolve(self, name: str, *, projects: Sequence[str] | None = None) -> str:
        """A run's id, from a unique prefix or `last`."""
        return (await self._get(RunView, _path(name), project=projects)).run

    async def runs(self, *, projects: Sequence[str] | None = None, **query: Any) -> RunPage:
        """One page, of `PAGE_RUNS` at most."""
        return await self._get(RunPage, "/v1/runs", project=projects, **query)

    async def view(self, run: str) -> RunView:
        return self._view(await self._bytes(_path(run)))

    async def follow(self, run: str) -> AsyncIterator[RunView]:
        """The run now and after each change, ending with the first view that is not `running`."""
        while True:
            try:
                async with aclosing(self._events(run)) as views:
                    async for view in views:
                        self._lead.recovered()
                        run = view.run  # `last` may be another run by the time that we reconnect
                        yield view
                        if view.state != "running":
                            return
                raise Unavailable("the event stream ended early")
            except (httpx2.RequestError, Unavailable) as error:
                await asyncio.sleep(self._lead.pause_after(error))

    async def _events(self, run: str) -> AsyncGenerator[RunView]:
        async with self._lead.http.sse(f"{_path(run)}/events", timeout=STREAM_TIMEOUT, max_event_size=None) as events:
            await self._lead.check(events.response)
            async for event in events:
                if event.event == "run":
                    yield self._view(event.data.encode())
                elif event.event == "problem":
                    raise error_of(self._lead.decode(event.data.encode(), Problem))

    async def diff(self, run: str, entry: str | None = None, *, against: str | None = None) -> bytes:
        """An entry (the selected one by default) against the base or another entry. Blinded until unsealed."""
        return await self._bytes(f"{_path(run)}/diff", entry=entry, against=against)

    async def verdict_log(self, run: str) -> str:
        return (await self._bytes(f"{_path(run)}/log")).decode(errors="replace")

    async def transcript(self, run: str, entry: str) -> str:
        """What the entry's agents printed, once unsealed."""
        return (await self._bytes(f"{_path(run)}/transcript", entry=entry)).decode(errors="replace")

    async def selected_pack(self, run: str) -> bytes:
        """The git objects that the selected commit has and the base lacks."""
        return await self._bytes(f"{_path(run)}/pack")

    async def trees(self, run: str, entry: str | None = None) -> EntryTrees:
        return await self._get(EntryTrees, f"{_path(run)}/trees", entry=entry)

    async def pack(self, run: str, digest: str) -> bytes:
        """One of the packs that `trees` names."""
        return await self._bytes(f"{_path(run)}/packs/{digest}")

    async def export(self, run: str) -> dict[str, bytes]:
        """The signed receipt and all that it names, by relative path."""
        files = (await self._get(Export, f"{_path(run)}/export")).files
        for name in files:
            if "\0" in name or {"", ".", ".."} & set(name.split("/")):
                raise CorruptArtifact(f"{self._lead.url} sent an export with a file outside its folder: {name!r}")
        return files

    async def resume(self, run: str) -> RunView:
        return await self._act(run, "resume")

    async def cancel(self, run: str, *, by: str) -> RunView:
        return await self._act(run, "cancel")

    async def abandon(self, run: str, *, by: str) -> RunSummary:
        return self._lead.decode((await self._lead.call("POST", f"{_path(run)}/abandon")).content, RunSummary)

    async def approve(self, run: str, commit: str, *, by: str, landing: bool = False) -> RunView:
        return await self._act(run, "approve", Approve(commit, landing=landing))

    async def carry(self, run: str) -> RunView:
        return await self._act(run, "carry")

    async def shipping(self, run: str, commit: str, *, by: str, begun: bool) -> RunView:
        return await self._act(run, "approve", Approve(commit, shipping=begun))

    async def shipped(self, run: str, shipment: Shipment, *, by: str) -> RunView:
        return await self._act(run, "shipments", shipment)

    async def reject(self, run: str, reason: str, *, by: str, commit: str | None = None) -> RunView:
        return await self._act(run, "reject", Reject(reason, commit))

    async def stats(
        self, *, projects: Sequence[str] | None = None, since: float | None = None, until: float | None = None
    ) -> Stats:
        first, last = (None if at is None else datetime.fromtimestamp(at, UTC).isoformat() for at in (since, until))
        return await self._get(Stats, "/v1/stats", project=projects, since=first, until=last)

    async def gc(self, *, projects: Sequence[str] | None = None) -> Freed:
        response = await self._lead.call("POST", "/v1/gc", params={"project": list(projects or [])})
        return self._lead.decode(response.content, Freed)


def _path(run: str) -> str:
    try:
        return f"/v1/runs/{msgspec.convert(run, Token)}"
    except msgspec.ValidationError:
        raise NotFound(
            f"{run!r} is not a run's id, a prefix of one, or `last`. `fusion list` shows the runs."
        ) from None
