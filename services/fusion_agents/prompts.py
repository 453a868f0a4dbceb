"""Prompts: Jinja templates, `PACKAGE/prompts/NAME.md`, each of which a team may override."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fusion_contracts.errors import BadInput
from fusion_contracts.settings.config import PromptName
from fusion_runtime.worker.context import JobContext

if TYPE_CHECKING:
    from jinja2 import Environment

_EVERY_AGENT = (
    "contract",
    "title",
    "task",
    "criteria",
    "named_criteria",
    "terms",
    "rules",
    "checks",
    "shell",
    "minutes",
)
_INTEGRATOR = (*_EVERY_AGENT, "brief", "view", "grafts", "context", "record", "setup_log")
_CANDIDATE = (*_EVERY_AGENT, "revising")
VARIABLES: dict[str, tuple[str, ...]] = {"candidate": _CANDIDATE, "integrator": _INTEGRATOR, "repair": _INTEGRATOR}


def fence(data: object, label: str = "") -> str:
    """A Markdown code block that its content cannot close: the fence outnumbers any run of backticks inside."""
    if isinstance(data, str):
        text = data
    else:
        text, label = json.dumps(msgspec.to_builtins(data), indent=1, ensure_ascii=False), label or "json"
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.removesuffix("\n")
    return f"{ticks}{re.sub(r'[^A-Za-z0-9_-]', '', label)}\n{body}\n{ticks}"


def compact(data: object) -> str:
    """JSON with a line for each row of a list, and without the fields that are null or empty."""

    def pruned(value: object) -> object:
        if isinstance(value, dict):
            return {key: pruned(item) for key, item in value.items() if item not in (None, "", [], {})}
        return list(map(pruned, value)) if isinstance(value, list) else value

    kept = pruned(msgspec.to_builtins(data))
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in (kept if isinstance(kept, list) else [kept]))


def render(
    name: PromptName, package: str, overrides: Mapping[PromptName, str], context: JobContext, /, **values: object
) -> str:
    """The built-in template, or the override that the run froze. Values are never themselves rendered."""
    if name not in overrides:
        return built_in(name, package, context, **values)
    text = context.store.get("contracts", overrides[name]).decode(errors="replace")
    try:
        return _environment(package).from_string(text).render(values)
    except Exception as error:  # a template can raise anything: it divides, indexes and recurses
        raise BadInput(f"prompts.{name} cannot be rendered: {error}. Correct the template.") from error


def built_in(name: str, package: str, context: JobContext, /, **values: object) -> str:
    return _environment(package, context.cache / "prompts").get_template(f"{name}.md").render(values)


def check(name: PromptName, text: str) -> None:
    """Refuse an override before a run spends anything on it."""
    from jinja2 import TemplateSyntaxError, meta, nodes

    if not text.strip():
        raise BadInput(f"prompts.{name} is empty. Write a template, or remove the key to use the built-in one.")
    environment = _environment(None)
    try:
        environment.compile(text)  # parsing alone lets an unknown filter through
        tree = environment.parse(text)
        used = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        raise BadInput(f"prompts.{name}, line {error.lineno}: {error.message}") from error
    except (RecursionError, SyntaxError) as error:
        raise BadInput(f"prompts.{name} is nested too deeply. Simplify the template.") from error
    unknown = used - set(VARIABLES.get(name, used))
    for node in tree.find_all(nodes.Name):
        if node.name in unknown:
            known = ", ".join(VARIABLES[name])
            raise BadInput(f"prompts.{name}, line {node.lineno}: no variable `{node.name}`. Use one of: {known}.")


@lru_cache
def _environment(package: str | None, compiled: Path | None = None) -> "Environment":
    from jinja2 import FileSystemBytecodeCache, PackageLoader, StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        loader=PackageLoader(package, "prompts") if package else None,  # an override may extend the built-in template
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["fence"] = fence
    environment.filters["compact"] = compact
    if compiled:
        compiled.mkdir(parents=True, exist_ok=True)
        environment.bytecode_cache = FileSystemBytecodeCache(str(compiled))
    return environment
