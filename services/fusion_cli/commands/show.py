import argparse
from contextlib import suppress
from pathlib import Path

from fusion_cli import client, outcome
from fusion_cli.repository import traces
from fusion_contracts.errors import NotFound

EXAMPLE = """\
fusion show last --json
fusion show HEAD~2"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="a run's id, a unique prefix of it, `last`, or a commit that it made"
    )
    client.add_server(parser)
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> None:
    async with client.connect(args.server) as lead:
        view = await lead.view(await _resolve(lead, args.run))
    if args.json:
        outcome.print_json(view)
    else:
        from fusion_cli.terminal.summary import summary

        print(summary(view, traces.has_moved(view)))


async def _resolve(lead: client.Client, name: str) -> str:
    """The run of that name, or else the run of the commit that this clone knows by it."""
    try:
        return await lead.resolve(name)
    except NotFound:
        if not (found := traces.commit_at(Path(), name)):
            raise
    commit, named = found[0], traces.runs_in(found[1])[-1:]
    for each in (*named, commit[:40]):
        with suppress(NotFound):
            return await lead.resolve(each)
    if named:
        way = "Name its lead with --server, and use a token of its project."
        raise NotFound(f"commit {commit[:12]} is of run {named[0]}, which is not here. {way}")
    raise NotFound(f"commit {commit[:12]} names no run, and no run here has shipped it.")
