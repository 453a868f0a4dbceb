"""A lead as commands use it, in this process or behind `--server`."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from fusion_contracts.text import clip, one_line

if TYPE_CHECKING:
    from fusion_cli.client.remote import RemoteLead
    from fusion_contracts.settings.config import Config
    from fusion_lead.service import Lead

Client: TypeAlias = "Lead | RemoteLead"

_HINT = re.compile(
    r"`(fusion (?:run|draft|list|show|watch|log|diff|checkout|export|resume|cancel|abandon"
    r"|retry|revise|pick|rebase|ship|land|reject)\b[^`]*)`"
)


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


def connect(server: str | None, config: Config | None = None) -> AbstractAsyncContextManager[Client]:
    """A client that reads and records, and starts no worker. A server goes by its own config."""
    if server:
        from fusion_cli.client.remote import remote_lead

        return remote_lead(server, os.environ.get("FUSION_TOKEN"), flag=server_flag(server))
    from fusion_cli.local.embedded import local_lead

    return local_lead(config)


def local_user(clone: Path | str | None = None) -> str:
    """Who acts without a server: the git identity of the clone, or of this folder. Anyone can set it, as it says."""
    from fusion_cli.repository.git import users_git

    git = users_git(Path(clone) if clone and Path(clone).is_dir() else Path())
    # Left to itself, git would make one up from the user's and the machine's names.
    ident = git.attempt("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT").stdout.decode(errors="replace")
    name = clip(one_line(ident[: ident.rfind(">") + 1]), 200)
    return f"{name} (git identity, unverified)" if name else "someone with no git identity (unverified)"
