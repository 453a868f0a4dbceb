"""An agent's transcript for people: its words, its tool calls, and both ends of what each call printed.

Claude Code, Codex, Gemini CLI and opencode print a JSON event a line. Any other line stays as it is.
"""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from textwrap import indent

from fusion_agents.program.untrusted import Json, at, json_object, objects_at, text_at
from fusion_contracts.text import clip, counted

_END_LINES = 6
_LINE_CHARS = 300
_HEADING = re.compile(r"fusion transcript 1: (.*)")


class _Fragment(str):
    """A part of a streamed message."""


def readable(transcript: str) -> str:
    parts = (part for line in transcript.split("\n") for part in _line(line))
    runs = groupby(parts, key=lambda part: isinstance(part, _Fragment))
    text = "\n".join(_said("".join(run)) if streamed else "\n".join(run) for streamed, run in runs)
    return re.sub(r"\n{3,}", "\n\n", text)


def _line(line: str) -> Iterator[str]:
    event = json_object(line) if line.startswith("{") else {}
    kind = text_at(event, "type")
    if kind and "sessionID" in event:
        yield from _opencode(kind, event)
    elif kind and "session_id" in event and kind != "init":
        yield from _claude_code(kind, event)
    elif kind.startswith(("thread.", "turn.", "item.")):
        yield from _codex(kind, event)
    elif kind in ("init", "message", "tool_use", "tool_result", "result") and "timestamp" in event:
        yield from _gemini(kind, event)
    elif kind == "error" and text_at(event, "message"):
        yield _error(event["message"])
    elif heading := _HEADING.fullmatch(line):
        yield heading[1].replace("exit status None", "stopped by a limit")
    elif line != "--- stdout":
        yield line


def _claude_code(kind: str, event: Json) -> Iterator[str]:
    for block in objects_at(event, "message", "content"):
        if block.get("type") == "tool_use":
            yield _call(text_at(block, "name"), block.get("input"))
        elif block.get("type") == "tool_result":
            texts = (text_at(part, "text") for part in objects_at(block, "content"))
            yield from _output(text_at(block, "content") or "\n".join(texts))
        elif kind == "assistant" and (text := text_at(block, "text")):
            yield _said(text)
    if event.get("subtype") == "api_retry":
        yield _error(f"{text_at(event, 'error')}; trying again")
    elif kind == "result" and event.get("is_error"):
        yield _error(text_at(event, "result") or text_at(event, "subtype"))


def _codex(kind: str, event: Json) -> Iterator[str]:
    item, form = event.get("item"), text_at(event, "item", "type")
    if kind == "turn.failed":
        yield _error(text_at(event, "error", "message"))
    elif form == "command_execution":
        if kind == "item.started":  # one that was cut off has no other event
            yield _call("", {"command": at(item, "command")})
        elif kind == "item.completed":
            status = f"\nexit status {code}" if (code := at(item, "exit_code")) else ""
            yield from _output(text_at(item, "aggregated_output").rstrip() + status)
    elif kind == "item.completed" and isinstance(item, dict):
        if form == "agent_message":
            yield _said(text_at(item, "text"))
        elif form == "error":
            yield _error(text_at(item, "message"))
        elif form == "file_change":
            yield from (_call(text_at(it, "kind"), {"path": it.get("path")}) for it in objects_at(item, "changes"))
        elif form != "reasoning":
            yield _call(form, {name: value for name, value in item.items() if name not in ("id", "type")})


def _gemini(kind: str, event: Json) -> Iterator[str]:
    if event.get("role") == "assistant":
        yield _Fragment(text_at(event, "content"))
    elif kind == "tool_use":
        yield _call(text_at(event, "tool_name"), event.get("parameters"))
    elif kind == "tool_result":
        yield from _output(text_at(event, "output"))
    if failure := text_at(event, "error", "message"):
        yield _error(failure)


def _opencode(kind: str, event: Json) -> Iterator[str]:
    if kind == "text":
        yield _said(text_at(event, "part", "text"))
    elif kind == "tool_use":
        state = at(event, "part", "state")
        yield _call(text_at(event, "part", "tool"), at(state, "input"))
        yield from _output(text_at(state, "output") or text_at(state, "error"))
    elif kind == "error":
        yield _error(text_at(event, "error", "data", "message") or text_at(event, "error", "name"))


def _said(text: str) -> str:
    return f"\n{text.strip()}\n"


def _error(text: str) -> str:
    return f"! {text}"


def _call(tool: str, given: object) -> str:
    if command := text_at(given, "command"):
        return "$ " + "\n  ".join(_ends(command))
    about = next(filter(None, (text_at(given, name) for name in ("pattern", "file_path", "filePath", "path"))), "")
    return f"> {tool} {clip(about or json.dumps(given, ensure_ascii=False), _LINE_CHARS)}"


def _output(text: str) -> Iterator[str]:
    if text.strip():
        yield indent("\n".join(_ends(text)), "    ")


def _ends(text: str) -> list[str]:
    lines = [clip(line, _LINE_CHARS) for line in text.strip("\n").splitlines()]
    if (cut := len(lines) - 2 * _END_LINES) > 1:
        lines[_END_LINES:-_END_LINES] = [f"[{counted(cut, 'line')} more, with --raw]"]
    return lines
