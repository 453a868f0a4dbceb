"""The tools. Their docstrings are what an editor's agent is told of them."""

import argparse
import asyncio
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from textwrap import dedent
from typing import Annotated

import msgspec
from mcp.server.mcpserver import Context
from pydantic import Field

from fusion_cli.client import Client
from fusion_cli.editor import answers
from fusion_cli.editor.answers import Answer
from fusion_cli.inputs.task import parse_task, with_setting
from fusion_contracts import limits
from fusion_contracts.api.views import RunView
from fusion_contracts.errors import BadInput, Conflict
from fusion_contracts.names import digest_of
from fusion_runtime.system.files import fusion_home
from fusion_runtime.system.text_files import text_of

_AT_ONCE = 3  # runs, so that an agent in a loop does not spend one budget after another
_WRITER = "mcp-client"  # the record has to say that a model wrote a criterion

_Run = Annotated[str, Field(description="A run's id, as start_run gave it.")]
# They go to a command as one argument, which Linux limits to 128 KiB.
_Changes = Annotated[str, Field(max_length=30_000, description="What is to change. It becomes a criterion.")]
_Task = Annotated[
    str,
    Field(
        max_length=limits.TASK_BYTES,
        description="Markdown: a `# Title`, all that the agents need to know, and `## Definition of Good` with a list "
        "of criteria that a reviewer can check. Front matter may set `tier` (`low` and `medium` start with one agent; "
        "the default is `high`) and `scope`, a list of the paths that may change.",
    ),
]


class Tools:
    def __init__(self, lead: Client, args: argparse.Namespace) -> None:
        self._lead = lead
        self._settings = [f"--{name}={value}" for name in ("config", "server") if (value := getattr(args, name))]
        self._place = [f"--repo={args.repo}", f"--project={args.project}"]
        self._started: dict[tuple[str, ...], str] = {}  # runs that may be under way, by their command
        self._starting = asyncio.Lock()

    async def start_run(self, task: _Task) -> Answer:
        """Start a tournament of coding agents on a task, and answer at once with the run's id.

        It spends the user's money, up to the budget in fusion.toml. The agents see the repository at HEAD and the task,
        and neither uncommitted changes nor this conversation.
        """
        return await self._start("run", *self._place, "--", str(_filed(task)))

    async def revise_run(self, run: _Run, changes: _Changes) -> Answer:
        """Ask the agents to change the result of a run that has ended, and answer at once with a new run's id.

        It costs about as much as the first run, and withdraws any approval of that.
        """
        return await self._start("revise", f"--drafted-by={_WRITER}", "--", await self._lead.resolve(run), changes)

    async def estimate_run(self, task: _Task) -> Answer:
        """Say what a run on this task is likely to cost, in US dollars, or null if unknown. It spends nothing."""
        printed, _ = await self._fusion("run", "--estimate", *self._place, "--", str(_filed(task)))
        return msgspec.json.decode(printed, type=Answer)

    async def follow_run(
        self, run: _Run, context: Context, seconds: Annotated[int, Field(ge=1, le=3600, description="To wait.")] = 45
    ) -> Answer:
        """Wait until a run ends or the time is up, reporting its progress, and say where it stands."""
        run = await self._lead.resolve(run)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                steps = 0
                async for view in self._lead.follow(run):
                    steps += 1
                    await context.report_progress(steps, message=answers.progress(view))
                    if view.stopped:
                        break
        return answers.status(await self._lead.view(run))

    async def read_run(self, run: _Run) -> Answer:
        """Sum up a run: its state and cost, its entries, the selected one, and the defects that judges found in it."""
        return answers.summary(await self._lead.view(await self._lead.resolve(run)))

    async def read_diff(
        self,
        run: _Run,
        entry: Annotated[str, Field(description="An entry's id. Left empty: the selected one.")] = "",
        offset: Annotated[int, Field(ge=0, description="The `next_offset` of the part before.")] = 0,
    ) -> Answer:
        """Read an entry's change as a diff, in parts if it is long. Do not apply it: a person approves and ships it."""
        run = await self._lead.resolve(run)
        return answers.diff(run, await self._lead.diff(run, entry or None), offset)

    async def _start(self, command: str, *words: str) -> Answer:
        # An editor that gives up waiting does not stop the command, and is likely to ask again.
        return await asyncio.shield(self._start_once(command, words))

    async def _start_once(self, command: str, words: tuple[str, ...]) -> Answer:
        """Start a run in a process of its own, unless the same one is under way."""
        async with self._starting:
            views = {asked: await self._lead.view(run) for asked, run in self._started.items()}
            self._started = {
                key: view.run for key, view in views.items() if view.state == "running" and not view.stopped
            }
            if words in self._started:
                return answers.repeated(views[words])
            if len(self._started) >= _AT_ONCE:
                raise Conflict(f"runs {', '.join(self._started.values())} are under way. Wait until one has ended.")
            printed, warnings = await self._fusion(command, "--detach", *words)
            view = msgspec.json.decode(printed, type=RunView)
            self._started[words] = view.run
        return answers.status(view) | {"warnings": warnings}

    async def _fusion(self, command: str, *words: str) -> tuple[bytes, list[str]]:
        """A command's JSON and its warnings. So a run starts just as it does from a terminal."""
        if any("\0" in word for word in words):
            raise BadInput("the text holds a NUL character. Leave it out.")
        argv = [sys.executable, "-P", "-m", "fusion_cli", command, "--json", *self._settings, *words]
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        printed, told = await process.communicate()
        lines = told.decode(errors="replace").strip()
        if not printed:
            raise BadInput(lines.rpartition("fusion: ")[2])
        return printed, [line for line in lines.splitlines() if line.startswith(("warning: ", "note: "))]


def _filed(task: str) -> Path:
    """The task as a file. It is kept, since a run's advice to try again names it."""
    name = Path("the task")
    text = dedent(text_of(BytesIO(task.encode(errors="replace")), name, limits.TASK_BYTES))
    read = parse_task(text, name)
    # An agent could be talked into naming any folder of the user's, which the gate would then hand to an entry's code.
    if read.hidden:
        raise BadInput("`hidden` cannot be set from here. The user can run a task file that has it with `fusion run`.")
    if read.task.title == name.stem:
        raise BadInput("the task has no title, which its commit needs. Start it with a line `# Title`.")
    if not read.task.drafted_by:
        text = with_setting(text, f"drafted_by: {_WRITER}")
    path = fusion_home() / "tasks" / f"{digest_of(text.encode()).removeprefix('sha256:')[:12]}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
