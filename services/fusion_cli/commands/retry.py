import argparse

from fusion_cli.runs import follow_up
from fusion_contracts.api.requests import FollowUp

EXAMPLE = """\
fusion retry last
fusion retry last --unlock tests/test_old.py"""

add_arguments = follow_up.add_arguments


async def run(args: argparse.Namespace) -> int:
    return await follow_up.play(args, FollowUp("retry"))
