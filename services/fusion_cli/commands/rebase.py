import argparse
from pathlib import Path

from fusion_cli.repository.repository import Repository
from fusion_cli.runs import follow_up
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput

EXAMPLE = """\
fusion rebase last
git fetch && fusion rebase last --onto origin/main"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    follow_up.add_arguments(parser)
    parser.add_argument("--onto", metavar="REF", help="the new base (default: the branch that the run started on)")
    parser.add_argument("--repo", metavar="DIR", type=Path, help="the git repository (default: the run's)")


async def run(args: argparse.Namespace) -> int:
    def onto(parent: RunView) -> Repository:
        if not (args.onto or parent.origin.branch):
            raise BadInput(f"run {parent.run} did not start on a branch. Name the new base with --onto.")
        return follow_up.clone_of(parent, args.repo).at(args.onto or f"refs/heads/{parent.origin.branch}")

    return await follow_up.play(args, FollowUp("rebase"), onto)
