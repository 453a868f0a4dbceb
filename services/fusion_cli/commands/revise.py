import argparse
from pathlib import Path

from msgspec.structs import replace

from fusion_cli import client
from fusion_cli.runs import follow_up
from fusion_contracts.api.requests import FollowUp

EXAMPLE = """\
fusion revise last "Refuse a negative amount."
fusion revise last "Keep the old name as an alias." --from codex
fusion revise last --from-review"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    follow_up.add_arguments(parser)
    add = parser.add_argument
    add("text", metavar="TEXT", nargs="?", default="", help="what is to change; it becomes a criterion")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--from", dest="entry", metavar="ENTRY", help="default: the selected or the recommended entry")
    either("--from-review", action="store_true", help="take the open comments on the run's pull or merge request")
    add("--drafted-by", metavar="AGENT", help="for the record: an agent wrote TEXT, and not you")
    add("--repo", metavar="DIR", type=Path, help="the clone (default: this one, or the run's own)")
    add("--remote", metavar="NAME", help="for --from-review: as it was given to `fusion ship`")


async def run(args: argparse.Namespace) -> int:
    asked = FollowUp("revise", args.entry, args.text)
    if args.from_review:
        from fusion_cli.shipping.review import from_review

        async with client.connect(args.server) as lead:
            view = await lead.view(await lead.resolve(args.run))
            args.run, asked = await from_review(lead, view, args.text, args.repo, args.remote)
    return await follow_up.play(args, replace(asked, drafted_by=args.drafted_by))
