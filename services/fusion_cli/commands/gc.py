import argparse

from fusion_cli import client, outcome
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.server import ServerSettings
from fusion_contracts.text import counted
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.context import sweep
from fusion_workspace.sandbox.temp import sweep_temps

EXAMPLE = "fusion gc"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client.add_server(parser)
    parser.add_argument(
        "--retention-days",
        metavar="DAYS",
        type=float,
        help="also free the bases and transcripts of local runs that closed longer ago than this",
    )
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    days: float | None = args.retention_days
    if days is not None and args.server:
        raise BadInput("--retention-days is for local runs. A lead goes by `server.retention_days` in its own config.")
    if days is not None and not days > 0:
        raise BadInput(f"--retention-days is {days:g}. Give it a number above 0.")
    async with client.connect(args.server, Config(server=ServerSettings(retention_days=days))) as lead:
        freed = await lead.gc()
    sweep_temps()
    if left := sweep(fusion_home() / "work"):  # the folders of jobs that crashed
        outcome.tell(f"Removed what {counted(left, 'stopped job')} left on this machine.")
    outcome.warn_unreadable(freed.unreadable, "nothing that it may need is freed", client.server_flag(args.server))
    if freed.unreadable_elsewhere:
        others = counted(freed.unreadable_elsewhere, "run")
        outcome.tell(f"fusion: {others} of other projects cannot be read. Tell the operator.")
    if args.json:
        outcome.print_json(freed)
    elif freed.unreadable or freed.unreadable_elsewhere:
        print("Nothing was freed.")
    elif freed.artifacts:
        print(f"Freed {freed.bytes:,} bytes: {counted(freed.artifacts, 'artifact')} of {counted(freed.runs, 'run')}.")
    elif not left:
        print("Nothing to free. A run keeps its losing trees until a person ships or rejects it.")
