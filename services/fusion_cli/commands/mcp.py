import argparse
from pathlib import Path

from fusion_cli import client
from fusion_runtime.process import flags

EXAMPLE = """\
claude mcp add fusion -- fusion mcp
codex mcp add fusion -- fusion mcp"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", metavar="DIR", type=Path, default=Path(), help="the git repository (default: the current one)")
    add("--config", metavar="FILE", type=Path, help="default: fusion.toml at the repository's root")
    client.add_server(parser)
    add("--project", metavar="NAME", type=flags.pool, default="default", help="the project that runs belong to")


async def run(args: argparse.Namespace) -> None:
    from fusion_cli.editor.server import server_for
    from fusion_cli.editor.tools import Tools

    async with client.connect(args.server) as lead:
        await server_for(Tools(lead, args)).run_stdio_async()
