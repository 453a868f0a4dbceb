import argparse
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_cli import client, outcome
from fusion_cli.runs import playing
from fusion_cli.runs.planning import outlook, workplace
from fusion_cli.runs.planning.plan import Planned, plan
from fusion_cli.runs.planning.workplace import Workplace
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Broken

EXAMPLE = """\
fusion run task.md
fusion run task.md --patch mine.patch --ref their-branch --json
fusion run task.md --escalate --agent claude --agent codex --budget 5
fusion run tasks/*.md --jobs 6 --estimate
fusion run --draft https://github.com/OWNER/NAME/issues/12"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK.md", help="the task, with its Definition of Good")
    add("more", metavar="TASK.md", nargs="*", default=[], help="more tasks, which share --jobs and the budget")
    add("--draft", action="store_true", help="have an agent write the criteria first; takes what `fusion draft` takes")
    workplace.add_arguments(parser)
    add("--patch", metavar="FILE", type=Path, action="append", default=[], help="enter this diff as a candidate")
    add("--ref", metavar="REF", action="append", default=[], help="enter this branch or commit as a candidate")
    add("--agent", metavar="NAME", action="append", default=[], help="seat this agent, in place of `candidates`")
    small = "start with the first agent alone, and seat the others if it falls short (default: at tiers low and medium)"
    add("--escalate", action=argparse.BooleanOptionalAction, help=small)
    add("--budget", metavar="USD", type=outcome.amount, help="dollars for the whole command, in place of `budget.usd`")
    add("--estimate", action="store_true", help="print what the command is likely to cost, and spend nothing")
    add("--jobs", metavar="N", type=outcome.positive, help="agents at once (default: 8, or a server's capacity)")
    add("--detach", action="store_true", help="print the run's id and return at once")
    add("--idempotency-key", metavar="KEY", help="submitting again with this key finds the same run")
    outcome.add_json(parser)


async def run(args: argparse.Namespace) -> int:
    with TemporaryDirectory(prefix="fusion-request-") as scratch:
        planned, place = plan(args, Path(scratch))
        if args.estimate:
            await outlook.print_estimate(planned, place, as_json=args.json)
            return 0
        if len(planned) > 1:
            return await _several(args, planned, place)
        only, origin = planned[0], planned[0].prepared.request.origin

        async def start(lead: client.Client) -> RunView:
            await outlook.tell(lead, planned, place)
            await only.start_with(place.config.budget, place)
            outlook.tell_paths(only.prepared.request.task)
            try:
                return await only.prepared.submit(lead, args.idempotency_key)
            except BadInput as error:
                if not only.drafting:
                    raise
                kept = shlex.quote(only.prepared.request.origin.task or "DRAFT")
                raise Broken(f"{error}\nThe draft is paid for. To go on: `fusion run {kept}`") from error

        return await playing.play(args, start, origin, place.config)


async def _several(args: argparse.Namespace, planned: list[Planned], place: Workplace) -> int:
    from fusion_cli.local import embedded
    from fusion_cli.runs.batch import Batch

    batch, request = Batch(args, planned, place), planned[0].prepared.request
    if not args.server:
        embedded.sandbox_for(request.origin)  # the runs' own processes cannot ask about a missing one
    async with client.connect(args.server, place.config) as lead:
        await outlook.tell(lead, planned, place)
        return await batch.run(lead)
