"""What `retry`, `revise`, `pick` and `rebase` share: the present config, and a child run played as `run` plays one."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.repository.private import pack_private, settings_warnings
from fusion_cli.repository.repository import Repository
from fusion_cli.runs import playing
from fusion_cli.submit.request import check_dir, storable
from fusion_cli.submit.uploads import upload, upload_base
from fusion_contracts.api.requests import Choices, FollowUp
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config, Tournament
from fusion_lead.config import default_config, read_config
from fusion_runtime.system.files import fusion_home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_run(parser)
    add = parser.add_argument
    add("--config", metavar="FILE", type=Path, help="default: the file that the run was started with, as it is now")
    add("--unlock", metavar="PATH", action="append", default=[], help="these tests are meant to change")
    add("--jobs", metavar="N", type=outcome.positive, help="agents at once (default: as in the run)")
    add("--detach", action="store_true", help="print the child's id and return at once")
    add("--idempotency-key", metavar="KEY", help="asking again with this key finds the same child")
    outcome.add_json(parser)


def with_config(asked: FollowUp, parent: RunView, named: Path | None, server: str | None) -> tuple[FollowUp, Config]:
    """The request with the settings as they are now. With no file to read, the lead takes those of the parent."""
    origin = parent.origin
    usual = Path(origin.config) if origin.config else default_config(Path(origin.path)) if origin.path else None
    path = named or (usual if usual and usual.is_file() else None)
    if path is None:
        return asked, Config()
    config = read_config(path, check_names=not server)
    choices = Choices(config.gate, None if config.tournament == Tournament() else config.tournament, config.budget)
    return replace(asked, config=choices, config_file=storable(path)), config


async def with_files(asked: FollowUp, parent: RunView, lead: client.Client, clone: Path | None = None) -> FollowUp:
    """The request with the files of `include` and `home` as they are now, and uploaded, if the clone is at hand."""
    if not asked.config:
        return asked
    try:
        repository = Repository.open(clone) if clone else Repository.of_run(parent, None)
    except BadInput:
        return asked
    with TemporaryDirectory(prefix="fusion-") as scratch:
        private, archive = pack_private(asked.config.gate, repository, Path(scratch))
        await upload("trees", archive, lead)
    outcome.warn(*repository.warnings)
    return replace(asked, private=private)


async def with_base(asked: FollowUp, parent: RunView, lead: client.Client, onto: Repository) -> FollowUp:
    """The request for a rebase onto the clone's `head`, which is uploaded."""
    history = 0
    if asked.config:
        check_dir(asked.config.gate, onto, "the new base")
        history = asked.config.gate.history
    elif parent.selected:  # the export, which a token that only ships may read
        history = Contract.parse((await lead.export(parent.run))["dod.lock.md"]).gate.history
    base, files = onto.pack_base(fusion_home() / "cache", history)
    outcome.warn(*onto.warnings)
    return replace(asked, base=await upload_base(base, files, onto, parent.project, lead), branch=onto.branch)


def clone_of(parent: RunView, named: Path | None) -> Repository:
    """The clone to rebase in. It need not have the old base, which a force push drops: the lead has that."""
    if named:
        return Repository.open(named)
    try:
        return Repository.of_run(parent, None)
    except BadInput:
        if not (parent.origin.path and Path(parent.origin.path).is_dir()):
            raise
        return Repository.open(Path(parent.origin.path))


async def play(args: argparse.Namespace, asked: FollowUp, onto: Callable[[RunView], Repository] | None = None) -> int:
    """`onto` finds a rebase's new base, which depends on the parent."""
    async with client.connect(args.server) as lead:
        parent = await lead.view(await lead.resolve(args.run))
    clone = onto(parent) if onto else None
    asked = replace(asked, unlock=args.unlock, jobs=args.jobs)
    asked, config = with_config(asked, parent, args.config, args.server)
    try:
        asked = msgspec.json.decode(msgspec.json.encode(asked), type=FollowUp)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(f"this {asked.kind} cannot be asked for: {error}") from error

    outcome.warn(*settings_warnings(config, args.server))

    async def start(lead: client.Client) -> RunView:
        whole = await with_base(asked, parent, lead, clone) if clone else asked
        whole = await with_files(whole, parent, lead, getattr(args, "repo", None))
        by = client.local_user(parent.origin.path)
        child = await lead.follow_up(parent.run, whole, by=by, key=args.idempotency_key)
        settings = f"the settings of {asked.config_file or args.config}" if asked.config else "that run's settings"
        noun = "revision" if asked.kind == "revise" else asked.kind
        outcome.tell(f"A {noun} of run {parent.run}, with {settings}.")
        return child

    return await playing.play(args, start, parent.origin, config)
