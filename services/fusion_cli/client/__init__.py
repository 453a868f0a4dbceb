"""A lead as commands use it, in this process or behind `--server`."""

from __future__ import annotations

import argparse
import getpass
import os
import re
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from fusion_contracts.api.drafts import DraftRequest, DraftView
    from fusion_contracts.api.http import EntryTrees
    from fusion_contracts.api.reports import Freed, Stats
    from fusion_contracts.api.requests import FollowUp, RunRequest, Shipment
    from fusion_contracts.api.views import RunPage, RunSummary, RunView
    from fusion_contracts.artifacts.trees import Base
    from fusion_contracts.names import RunState

_HINT = re.compile(
    r"`(fusion (?:run|list|show|watch|log|diff|resume|cancel|abandon|retry|revise|pick|rebase|reject)\b[^`]*)`"
)


class Client(Protocol):
    """A lead. A server ignores `by` and records the token's identity. `projects=None` is all the caller may see."""

    async def has_upload(self, bucket: Literal["trees", "hidden"], digest: str) -> bool: ...
    async def upload(self, bucket: Literal["trees", "hidden"], path: Path) -> str: ...
    async def stored_bases(self, project: str) -> list[Base]:
        """Recent bases that the lead has, newest first."""

    async def submit(self, request: RunRequest, *, by: str, key: str | None = None) -> RunView: ...
    async def follow_up(self, run: str, request: FollowUp, *, by: str, key: str | None = None) -> RunView:
        """Start a child of a run that has ended."""

    async def draft(self, request: DraftRequest, *, by: str) -> DraftView: ...
    async def drafted(self, draft: str) -> DraftView: ...
    async def resolve(self, name: str, *, projects: Sequence[str] | None = None) -> str:
        """A run's id, from a unique prefix or `last`."""

    async def runs(
        self, *, projects: Sequence[str] | None = None, state: RunState | None = None, after: str = "", limit: int = 50
    ) -> RunPage:
        """Newest first."""

    async def view(self, run: str) -> RunView: ...
    def follow(self, run: str) -> AsyncIterator[RunView]:
        """The run now and after each change, ending with the first view that is not `running`."""

    async def diff(self, run: str, entry: str | None = None, *, against: str | None = None) -> bytes:
        """An entry (the selected one by default) against the base or another entry. Blinded until unsealed."""

    async def verdict_log(self, run: str) -> str: ...
    async def transcript(self, run: str, entry: str) -> str:
        """What the entry's agents printed, once unsealed."""

    async def selected_pack(self, run: str) -> bytes:
        """The git objects that the selected commit has and the base lacks."""

    async def trees(self, run: str, entry: str | None = None) -> EntryTrees: ...
    async def pack(self, run: str, digest: str) -> bytes:
        """One of the packs that `trees` names."""

    async def export(self, run: str) -> dict[str, bytes]:
        """The signed receipt and all that it names, by relative path."""

    async def resume(self, run: str) -> RunView: ...
    async def cancel(self, run: str, *, by: str) -> RunView: ...
    async def abandon(self, run: str, *, by: str) -> RunSummary:
        """Give up a run whose log cannot be read. `run` may be a prefix."""

    async def approve(self, run: str, commit: str, *, by: str) -> RunView: ...
    async def shipping(self, run: str, commit: str, *, by: str, begun: bool) -> RunView: ...
    async def shipped(self, run: str, shipment: Shipment, *, by: str) -> RunView: ...
    async def reject(self, run: str, reason: str, *, by: str, commit: str | None = None) -> RunView: ...
    async def stats(
        self, *, projects: Sequence[str] | None = None, since: float | None = None, until: float | None = None
    ) -> Stats: ...
    async def gc(self, *, projects: Sequence[str] | None = None) -> Freed: ...


def add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("FUSION_SERVER") or None,
        help="a lead to use instead of local state (default: $FUSION_SERVER, with $FUSION_TOKEN)",
    )


def server_flag(server: str | None) -> str:
    """What a command needs at its end to reach this lead."""
    if not server or server == os.environ.get("FUSION_SERVER"):
        return ""
    return " --server " + shlex.quote(re.sub(r"//[^/]*@", "//", server))  # without a password


def with_server(message: str, server: str | None) -> str:
    """The message, with `server_flag` on each command in backticks that needs a lead."""
    flag = server_flag(server)
    return _HINT.sub(lambda hint: hint[0] if flag in hint[0] else f"`{hint[1]}{flag}`", message)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, a unique prefix of it, or `last`")
    add_server(parser)


def connect(server: str | None) -> AbstractAsyncContextManager[Client]:
    """A client that reads and records, and starts no worker."""
    if server:
        from fusion_cli.client.remote import remote_lead

        return remote_lead(server, os.environ.get("FUSION_TOKEN"), flag=server_flag(server))
    from fusion_cli.local.embedded import local_lead

    return local_lead()


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
