"""The tasks of one `fusion run`: all read and checked first, and each drafted, if it is to be, as its turn comes."""

import argparse
import os
import shlex
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import outcome
from fusion_cli.inputs.task import TaskFile, parse_task, read_task, task_text
from fusion_cli.inputs.words import Words, read_words
from fusion_cli.runs.planning import workplace
from fusion_cli.runs.planning.shares import Shares
from fusion_cli.runs.planning.workplace import Workplace
from fusion_cli.submit.request import Prepared, storable
from fusion_contracts.api.requests import Options
from fusion_contracts.errors import BadInput, Broken
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage
from fusion_runtime.system.shape import did_you_mean


class Planned(Struct):
    name: str
    prepared: Prepared
    words: Words | None = None  # what is to be drafted
    drafting: Usage | None = None  # what that cost

    async def start_with(self, budget: Budget, place: Workplace) -> None:
        """Draft the task if it needs that, and give its run what is then left of the budget."""
        if self.words is None:
            self.prepared.amend(budget=budget)
            return
        from fusion_cli.drafting import drafter

        shares, asked = Shares(budget), self.prepared.request
        draft = await drafter.ask(self.words.text, self.prepared, place.config, place.server)
        self.drafting = draft.usage
        shares.charge(draft.usage)
        kept = drafter.keep(draft, self.words)
        if (left := shares.take(among=1)) is None:
            raise Broken(f"the draft spent the budget. To go on: `fusion run {shlex.quote(str(kept))}`")
        task = replace(read_task(kept)[0], escalate=asked.task.escalate)
        outcome.tell(f"The draft is in {kept}. Its tier is {task.tier}.")
        self.prepared.amend(task=task, budget=left, origin=replace(asked.origin, task=storable(kept)))


def plan(args: argparse.Namespace, scratch: Path) -> tuple[list[Planned], Workplace]:
    sources = [str(args.task), *args.more]
    _refuse_mixtures(args, sources)
    read = [read_words(each) if args.draft else parse_task(task_text(Path(each)), Path(each)) for each in sources]
    place, planned = workplace.of(args, args.budget), []
    if not args.server:  # which has seats of its own, and checks them itself
        _check_seats(args, place)
    options = Options(args.agent, args.budget, args.escalate)
    prepare = partial(place.prepare, patches=args.patch, refs=args.ref, options=options, jobs=args.jobs)
    for number, (source, each) in enumerate(zip(sources, read, strict=True)):
        (folder := scratch / str(number)).mkdir()
        if isinstance(each, TaskFile):
            planned.append(Planned(source, prepare(each.task, each.hidden, folder, task_file=Path(source))))
            for note in each.notes:
                outcome.tell(f"note: {note}")
        else:
            # While the drafter may choose the tier, `low` stands for it: its estimate has the widest range.
            task = replace(workplace.UNDRAFTED, tier=each.settings.tier or "low", escalate=each.settings.escalate)
            planned.append(Planned(each.name, prepare(task, each.hidden, folder), each))
    place.warn([*sources, *args.patch], [each.hidden for each in read])
    return planned, place


def _check_seats(args: argparse.Namespace, place: Workplace) -> None:
    config = place.config
    for name in args.agent:
        if name not in config.agents:
            advice = did_you_mean(name, config.agents) or f"It has: {', '.join(config.agents) or 'none'}."
            raise BadInput(f"--agent names `{name}`, which {place.config_file} does not define. {advice}")
    if (args.draft or args.estimate) and not config.tournament.jury:  # the lead would say so only at a run's start
        raise BadInput('there is no jury; add `jury = ["NAME"]` under [tournament], with a judge from [judges]')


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
