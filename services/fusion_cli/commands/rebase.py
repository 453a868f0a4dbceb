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


def _repository(parent: RunView, named: Path | None) -> Repository:
    """It need not have the old base, which a force push drops: the lead has that."""
    if named:
        return Repository.open(named)
    try:
        return Repository.of_run(parent, None)
    except BadInput:
        if not (parent.origin.path and Path(parent.origin.path).is_dir()):
            raise
        return Repository.open(Path(parent.origin.path))


async def run(args: argparse.Namespace) -> int:
    def onto(parent: RunView) -> Repository:
        if not (args.onto or parent.origin.branch):
            raise BadInput(f"run {parent.run} did not start on a branch. Name the new base with --onto.")
        return _repository(parent, args.repo).at(args.onto or f"refs/heads/{parent.origin.branch}")

    return await follow_up.play(args, FollowUp("rebase"), onto)
