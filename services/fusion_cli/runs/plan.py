"""The tasks of one `fusion run`: all read and checked first, and each drafted, if it is to be, as its turn comes."""

import argparse
import os
import shlex
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.inputs.task import TaskFile, parse_task, read_task, task_text
from fusion_cli.inputs.words import Words, read_words
from fusion_cli.runs import workplace
from fusion_cli.runs.shares import Shares
from fusion_cli.submit.request import Prepared, storable
from fusion_contracts.api.requests import Options
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.settings.config import Budget, Config
from fusion_contracts.usage import Usage
from fusion_runtime.system.shape import did_you_mean


class Planned(Struct):
    name: str
    prepared: Prepared
    words: Words | None = None  # what is to be drafted
    drafting: Usage | None = None  # what that cost

    def amend(self, **fields: object) -> None:
        self.prepared = replace(self.prepared, request=replace(self.prepared.request, **fields))

    async def start_with(self, budget: Budget, config: Config, server: str | None) -> None:
        """Draft the task if it needs that, and give its run what is then left of the budget."""
        if self.words is None:
            self.amend(budget=budget)
            return
        from fusion_cli.drafting.drafter import draft

        shares = Shares(budget)
        asked = self.prepared.request
        made = await draft(self.words, self.prepared, config, server, next(iter(asked.candidates), None))
        self.drafting = made.usage
        shares.charge(made.usage)
        if made.kept is None:
            raise Broken(made.problem)
        if (left := shares.take(among=1)) is None:
            raise Broken(f"the draft spent the budget. To go on: fusion run {shlex.quote(str(made.kept))}")
        task = replace(read_task(made.kept)[0], escalate=asked.task.escalate)
        outcome.tell(f"The draft is in {made.kept}. Its tier is {task.tier}.")
        self.amend(task=task, budget=left, origin=replace(asked.origin, task=storable(made.kept)))

    async def submit(self, lead: client.Client, key: str | None = None) -> RunView:
        by = client.local_user(self.prepared.request.origin.path)
        return await lead.submit(await self.prepared.send(lead), by=by, key=key)


def plan(args: argparse.Namespace, scratch: Path) -> tuple[list[Planned], Config]:
    sources = [str(args.task), *args.more]
    _refuse_mixtures(args, sources)
    read = [read_words(each) if args.draft else parse_task(task_text(Path(each)), Path(each)) for each in sources]
    place, planned = _workplace(args), []
    if args.draft and not args.server and not place.config.tournament.jury:  # the lead would say so after the draft
        raise BadInput('there is no jury; add `jury = ["NAME"]` under [tournament], with a judge from [judges]')
    options = {"patches": args.patch, "refs": args.ref, "jobs": args.jobs, "project": args.project}
    asked = Options(args.agent, args.budget, args.escalate)
    for number, (source, each) in enumerate(zip(sources, read, strict=True)):
        (folder := scratch / str(number)).mkdir()
        if isinstance(each, TaskFile):
            prepared = place.prepare(_as_asked(each.task, args), each.hidden, folder, task_file=Path(source), **options)
            planned.append(Planned(source, prepared))
            for note in each.notes:
                outcome.tell(f"note: {note}")
        else:
            # While the drafter may choose the tier, `low` stands for it: its estimate has the widest range.
            task = replace(workplace.UNDRAFTED, tier=each.settings.tier or "low", escalate=each.settings.escalate)
            planned.append(
                Planned(each.name, place.prepare(_as_asked(task, args), each.hidden, folder, **options), each)
            )
        origin = planned[-1].prepared.request.origin
        planned[-1].amend(candidates=args.agent, origin=replace(origin, options=asked))
    place.warn([*sources, *args.patch], [each.hidden for each in read])
    return planned, place.config


def _workplace(args: argparse.Namespace) -> workplace.Workplace:
    """The workplace, with `--budget` in its config. A server checks the names of `--agent` itself."""
    place = workplace.of(args, args.budget)
    config = place.config
    for name in args.agent:
        if name not in config.agents and not args.server:
            advice = did_you_mean(name, config.agents) or f"It has: {', '.join(config.agents) or 'none'}."
            raise BadInput(f"--agent names `{name}`, which {place.config_file} does not define. {advice}")
    return place


def _as_asked(task: Task, args: argparse.Namespace) -> Task:
    return task if args.escalate is None else replace(task, escalate=args.escalate)


def _refuse_mixtures(args: argparse.Namespace, sources: list[str]) -> None:
    if args.escalate and (args.patch or args.ref):
        raise BadInput("--escalate may stop before any jury, and --patch and --ref need one. Leave one of them out.")
    if args.more and (args.patch or args.ref):
        raise BadInput("--patch and --ref answer one task. Run that task alone.")
    if args.idempotency_key and (args.more or args.draft):
        raise BadInput("--idempotency-key finds the run of one written task. Draft first, and run each task alone.")
    same = [os.path.realpath(source) if os.path.lexists(source) else source for source in sources]
    if twice := next((source for source, one in zip(sources, same, strict=True) if same.count(one) > 1), None):
        raise BadInput(f"{twice} is named twice. Name each task once.")
