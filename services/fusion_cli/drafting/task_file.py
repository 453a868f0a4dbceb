"""A drafted task as a file. The agent's text and the person's stay text: neither can add a setting or a criterion."""

import json
import re
from pathlib import Path
from typing import get_args

import msgspec

from fusion_agents.prompts import fence
from fusion_cli.inputs.task import parse_task
from fusion_cli.inputs.words import Words
from fusion_contracts.api.drafts import Proposal
from fusion_contracts.artifacts.contract import Tier
from fusion_contracts.errors import BadInput
from fusion_contracts.text import clip, one_line

_NAME = Path("the draft")


def task_file(answer: str, words: Words, agent: str) -> str:
    """A file that reads back as the agent's proposal. Raises `BadInput` for an answer that is none."""
    try:  # a last message may have words or a fence around it
        proposal = msgspec.json.decode(answer[answer.find("{") : answer.rfind("}") + 1], type=Proposal)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"its answer is not a proposal ({error})" if "{" in answer else "it proposed nothing") from None
    title = _literal(clip(one_line(proposal.title), 200).strip("# ") or "Task")
    criteria = [_literal(text) for text in map(one_line, proposal.criteria) if text]
    own = words.settings  # what the person set stands
    scope, unlock = own.scope or _patterns(proposal.scope), own.unlock or _patterns(proposal.unlock)
    settings = {
        "drafted_by": agent,
        "tier": own.tier or _tier(proposal.tier),
        "scope": scope,
        "unlock": unlock,
        "escalate": own.escalate,
        "issue": own.issue,
        "must_pass": own.must_pass or None,
        "hidden": str(words.hidden) if words.hidden else None,
    }
    front = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items() if value is not None]
    listed = [f"{number}. {criterion}" for number, criterion in enumerate(criteria, 1)]
    text = "\n".join(["---", *front, "---", f"# {title}", "", "## Definition of Good", "", *listed])
    if words.text:
        text += f"\n\n## The request, in its own words\n\n{fence(words.text, 'text')}"
    text += "\n"
    read = parse_task(text, _NAME).task
    if (read.title, read.criteria, read.scope, read.unlock) != (title, criteria, scope, unlock):
        raise BadInput("its proposal cannot be written as a task that reads back the same")
    return text


def _tier(proposed: str | None) -> str:
    word = (proposed or "").strip().lower()
    return word if word in get_args(Tier) else "high"


def _patterns(proposed: list[str] | None) -> list[str]:
    return [pattern.removeprefix("./") for pattern in map(one_line, proposed or ()) if pattern]


def _literal(text: str) -> str:
    """The text, as code if a task's reader would take part of it for a comment, a checkbox or a fence."""
    if not re.match(r"\[.?\]|[☐☑☒✅]|\(/\)|```|~~~", text) and "<!--" not in text:
        return text
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}"
