"""A commit as a task. The drafter reads its message and its tests, and agents read only what the drafter wrote."""

import posixpath
import re
from pathlib import Path

from msgspec.structs import replace

from fusion_cli.backtest.commits import Change, Commit, Commits, is_setting
from fusion_cli.backtest.finding import Finding
from fusion_cli.drafting.task_file import task_file
from fusion_cli.inputs.task import parse_task
from fusion_cli.inputs.words import Words
from fusion_contracts.api.drafts import DraftView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import BadInput
from fusion_contracts.text import clip, one_line, printable
from fusion_gate.reports.cases import identifier, title
from fusion_workspace import diffs

_MESSAGE_CHARS, _TESTS_CHARS, _FILE_CHARS = 10_000, 100_000, 30_000
_CODE_CHARS = 16  # a shorter line is in any text by chance


def request_text(message: str, change: Change, refusal: str) -> str:
    """What the drafter is given. `refusal` is what was wrong with its last draft, if it has made one."""
    code_first = sorted(_shown(change), key=lambda file: not diffs.is_source(file.path))
    tests = "".join(clip(diffs.render([file]), _FILE_CHARS) for file in code_first)
    parts = [clip(message, _MESSAGE_CHARS), "The tests that came with it:", clip(tests, _TESTS_CHARS)]
    if refusal:
        parts.append(f"An earlier draft was refused: {refusal}")
    return printable("\n\n".join(parts))


def task_of(draft: DraftView, commit: Commit, finding: Finding, commits: Commits) -> Task:
    """The task for one full run. Raises `BadInput` for a draft that is no task, or that gives the tests away."""
    change = commits.change(commit)
    task = parse_task(task_file(draft.answer, Words("", ""), draft.agent), Path("the draft")).task
    if secret := _given_away(task, commit, change, finding, commits):
        raise BadInput(f"it gives the tests away, with {clip(secret, 100)!r}")
    # The drafter's own paths are dropped, since they could name a new test.
    return replace(task, tier="high", escalate=False, scope=[], unlock=[])


def _shown(change: Change) -> list[diffs.FileDiff]:
    return [file for file in change.tests if not is_setting(file.path)]


def _given_away(task: Task, commit: Commit, change: Change, finding: Finding, commits: Commits) -> str | None:
    """A name or a line that the task holds, and that only the commit's tests have."""
    assert commit.parent
    names = [name for case in finding.turned for name in (title(case), identifier(case))]
    names += [posixpath.basename(file.path) for file in _shown(change) if file.status == "A"]
    lines = [line.text.strip() for file in _shown(change) for line in file.lines if line.kind == "+"]
    text, fix = one_line(task.body), diffs.render(change.fix)
    for secret in dict.fromkeys([*filter(None, names), *(line for line in lines if len(line) >= _CODE_CHARS)]):
        said = one_line(secret)
        quoted = said in text and re.search(rf"(?<!\w){re.escape(said)}(?!\w)", text)
        if quoted and secret not in fix and not commits.holds(commit.parent, secret):
            return secret
    return None
