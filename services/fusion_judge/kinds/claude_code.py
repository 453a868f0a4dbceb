"""Claude Code with its tools off, for a subscription that comes with no key."""

import json

from fusion_agents.program.untrusted import events, objects_at
from fusion_judge.program import INSTRUCTIONS, consult
from fusion_judge.request import Reply, Request
from fusion_judge.schema import reply_schema

_ARGUMENTS = (
    "--print",
    "--output-format=stream-json",
    "--verbose",
    "--no-session-persistence",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    f"--system-prompt={INSTRUCTIONS}",
)


def ask(request: Request, error: str | None) -> Reply:
    schema = [] if request.judge.schema == "none" else [f"--json-schema={json.dumps(reply_schema(request, error))}"]
    effort = [f"--effort={request.judge.effort}"] if request.judge.effort else []
    return consult(request, error, lambda session: [*_ARGUMENTS, *schema, *effort], _reply)


def _reply(output: bytes, message: str) -> str:
    """The reply: what the model filed through the schema's tool, or else said, or else last tried to file."""
    said = list(events(output))
    filed = [event["structured_output"] for event in said if event.get("structured_output")]
    parts = (part for event in said for part in objects_at(event, "message", "content"))
    tried = [part.get("input") for part in parts if part.get("name") == "StructuredOutput"]
    if filed or (tried and not message):
        return json.dumps((filed or tried)[-1], ensure_ascii=False)
    return message
