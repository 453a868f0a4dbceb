"""Codex with its tools off, for a subscription that comes with no key."""

import json

from fusion_agents.program.preset import Session
from fusion_judge.program import INSTRUCTIONS, consult
from fusion_judge.request import Reply, Request
from fusion_judge.schema import reply_schema

# In its configuration, a feature that this version lacks is ignored. As `--disable`, it would be an error.
_TOOLS_OFF = f"""\
instructions = "{INSTRUCTIONS}"
web_search = "disabled"
agents.enabled = false
tools.experimental_request_user_input.enabled = false
features.shell_tool = false
features.unified_exec = false
features.view_image = false
features.image_generation = false
features.multi_agent = false
features.goals = false
features.sleep_tool = false
"""


def ask(request: Request, error: str | None) -> Reply:
    def arguments(session: Session) -> list[str]:
        session.write("codex/config.toml", _TOOLS_OFF + (session.folder / "codex/config.toml").read_text("utf-8"))
        schema = session.write("verdict.schema.json", json.dumps(reply_schema(request, error)))
        constraint = [] if request.judge.schema == "none" else [f"--output-schema={schema}"]
        return ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", *constraint]

    return consult(request, error, arguments)
