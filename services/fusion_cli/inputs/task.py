"""Reads a task: Markdown with a list of criteria, and optional front matter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from typing import Annotated, Any

from msgspec import Meta, Struct

from fusion_cli.inputs.criteria import Unclear, is_criteria_heading, read_criteria
from fusion_cli.inputs.markdown import Line, scan
from fusion_contracts import limits
from fusion_contracts.artifacts.contract import Task, Tier
from fusion_contracts.errors import BadInput
from fusion_contracts.names import Issue
from fusion_contracts.text import clip, one_line
from fusion_runtime.system.shape import Misfit, check_patterns, convert
from fusion_runtime.system.text_files import expand_home, read_text


class FrontMatter(Struct, frozen=True):
    """The optional settings at the top of a task."""

    tier: Tier | None = None  # `high`, unless a drafter proposes another
    escalate: bool | None = None
    scope: list[str] = []
    hidden: str | None = None
    unlock: list[str] = []
    must_pass: list[str] = []
    drafted_by: Annotated[str, Meta(max_length=1000)] | None = None
    issue: Issue | None = None


class TaskFile(Struct, frozen=True):
    """A task as it was read."""

    task: Task
    hidden: Path | None  # the folder of its hidden tests
    notes: list[str]  # choices that its writer may not expect


_OPENING = re.compile(r"\s*---[^\S\n]*\n(?=(?:[^\S\n]*(?:#.*)?\n)*[^\S\n]*(?:[\w\"' -]+[:=]|---))")
_SETTING = re.compile(rf"(?:{'|'.join(FrontMatter.__struct_fields__)})\s*[:=]")
_YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$\n?", re.MULTILINE)


def split_front_matter(text: str, path: Path) -> tuple[FrontMatter, Path | None, str]:
    """The settings, the folder of the hidden tests if they name one, and the rest of the text."""
    if not (opening := _OPENING.match(text)):
        return FrontMatter(), None, text
    first = text.count("\n", 0, opening.end()) + 1
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Unclear(first - 1, "the front matter is never closed. End it with a line `---`.")
    values, lines = _parsed(text[opening.end() : closing.start()], first)
    try:
        settings = convert(values, FrontMatter)
        check_patterns(settings)
    except Misfit as misfit:
        line = lines.get(str(misfit.key[0])) if misfit.key else first
        raise Unclear(line, f"in the front matter, {misfit}") from None
    hidden = _hidden_folder(path, settings.hidden, lines["hidden"]) if settings.hidden else None
    return settings, hidden, text[closing.end() :]


def with_setting(text: str, line: str) -> str:
    """The task with one more line in its front matter."""
    if opening := _OPENING.match(text):
        return f"{text[: opening.end()]}{line}\n{text[opening.end() :]}"
    return f"---\n{line}\n---\n{text}"


def _parsed(block: str, first: int) -> tuple[dict[str, Any], dict[str, int]]:
    import yaml

    # The base loader keeps every value a string, so that a folder named `2024` or `no` stays one.
    try:
        loader = yaml.BaseLoader(block.replace("\xa0", " ").expandtabs(2))
        root = loader.get_single_node()
        if root is not None and not isinstance(root, yaml.MappingNode):
            raise Unclear(first, "the front matter should be lines of `key: value`, with a space after the colon.")
        pairs = [(key, loader.construct_object(value, deep=True)) for key, value in (root.value if root else [])]
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Unclear(
            first + (mark.line if mark else 0),
            f"the front matter is not valid YAML ({getattr(error, 'problem', 'it cannot be read')}). "
            'Write `key: value`, and put patterns in quotes: `scope: ["**/*.py"]`.',
        ) from None
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in pairs:
        name, line = str(key.value), first + key.start_mark.line
        if name in lines:
            raise Unclear(line, f"`{name}` is already set on line {lines[name]}. Keep one of the two.")
        if name == "issue" and not value:  # YAML takes `#12` for a comment
            raise Unclear(line, "`issue` is empty. Write its number without `#`, or its address.")
        lines[name] = line
        if value not in ("", "~", "null") or name not in FrontMatter.__struct_fields__:
            values[name] = _as_meant(name, value, line)
    return values, lines


def _as_meant(name: str, value: Any, line: int) -> Any:
    if name in ("scope", "unlock", "must_pass"):
        value = [value] if isinstance(value, str) and "," not in value else value
        if any(isinstance(item, str) and item.startswith(("\u201c", "\u2018")) for item in value):
            raise Unclear(line, f'`{name}` has curly quotes, which would become part of the pattern. Type " instead.')
    if name == "escalate":
        if str(value).lower() not in _YES_OR_NO:
            raise Unclear(line, "`escalate` should be true or false.")
        return _YES_OR_NO[value.lower()]
    return value.lower() if name == "tier" and isinstance(value, str) else value


def read_task(path: Path) -> tuple[Task, Path | None]:
    """The task, and the folder of its hidden tests if it names one."""
    read = parse_task(task_text(path), path)
    return read.task, read.hidden


def task_text(path: Path) -> str:
    return dedent(read_text(path, missing="Check the path; `fusion init` writes an example.", limit=limits.TASK_BYTES))


def parse_task(text: str, path: Path) -> TaskFile:
    notes: list[str] = []
    with placed(path):
        settings, hidden, body = split_front_matter(text, path)
        lines = scan(body, first=text.count("\n") - body.count("\n") + 1)
        _refuse_stray_settings(lines)
        criteria = read_criteria(lines, notes)
        if len(criteria) > limits.CRITERIA:
            problem = f"there are {len(criteria)} criteria, and the limit is {limits.CRITERIA}. Split the task."
            raise Unclear(None, problem)
    title = clip(one_line(_title(lines) or path.stem) or "Task", 1000)
    terms = settings.scope, settings.unlock, settings.must_pass, settings.drafted_by, settings.escalate
    task = Task(title, body.strip("\n") + "\n", criteria, settings.tier or "high", *terms, settings.issue)
    return TaskFile(task, hidden, [f"{path}, {note}" for note in notes])


@contextmanager
def placed(path: Path) -> Iterator[None]:
    """Raises what is unclear as bad input, with its file and line."""
    try:
        yield
    except Unclear as unclear:
        raise BadInput(f"{path}, line {unclear.line}: {unclear}" if unclear.line else f"{path}: {unclear}") from None


def _title(lines: list[Line]) -> str:
    """The heading that the task opens with, or else its first top-level heading."""
    content = [line for line in lines if line.kind not in ("blank", "rule")]
    for line in content:
        if line.kind == "heading" and is_criteria_heading(line):
            break
        if line.kind == "heading" and (line is content[0] or line.level == 1):
            return line.text
    return ""


def _refuse_stray_settings(lines: list[Line]) -> None:
    """Refuses front matter below the top. Ignoring it would drop the scope or the hidden tests without a word."""
    for above, line in pairwise(lines):
        if above.kind != "code" and above.text in ("---", "+++") and _SETTING.match(line.text):
            raise Unclear(
                line.number,
                "this looks like front matter, which is only read at the very top of the file, "
                "as `key: value` lines between two `---` lines. Move it there, or put it in a code block.",
            )


def _hidden_folder(task: Path, named: str, line: int) -> Path:
    folder = (task.parent / expand_home(named)).resolve()
    if not folder.is_dir():
        raise Unclear(line, f"`hidden` names {folder}, which is not a folder. The path is relative to the task file.")
    if not any(folder.iterdir()):
        raise Unclear(line, f"`hidden` names {folder}, which is empty. Put the hidden tests there, or remove the key.")
    return folder
