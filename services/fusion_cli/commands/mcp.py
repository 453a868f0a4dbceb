import argparse

from fusion_cli import client
from fusion_cli.runs.planning import workplace

EXAMPLE = """\
claude mcp add fusion -- fusion mcp
codex mcp add fusion -- fusion mcp"""


add_arguments = workplace.add_arguments


async def run(args: argparse.Namespace) -> None:
    from fusion_cli.editor.server import server_for
    from fusion_cli.editor.tools import Tools

    async with client.connect(args.server) as lead:
        await server_for(Tools(lead, args)).run_stdio_async()
