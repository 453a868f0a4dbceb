"""The optional settings at the top of a task."""

import re
from typing import Any

from msgspec import Struct

from fusion_cli.inputs.criteria import Unclear
from fusion_cli.inputs.shape import Misfit, convert
from fusion_contracts.contract import Tier


class FrontMatter(Struct, frozen=True):
    tier: Tier = "high"
    scope: list[str] = []
    hidden: str | None = None
    unlock: list[str] = []


_OPENING = re.compile(r"\s*---[^\S\n]*\n(?=(?:[^\S\n]*(?:#.*)?\n)*[^\S\n]*(?:[\w\"' -]+[:=]|---))")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$\n?", re.MULTILINE)


def split_front_matter(text: str) -> tuple[FrontMatter, dict[str, int], str]:
    """The settings, the line of each, and the rest of the text."""
    if not (opening := _OPENING.match(text)):
        return FrontMatter(), {}, text
    first = text.count("\n", 0, opening.end()) + 1
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Unclear(first - 1, "the front matter is never closed. End it with a line `---`.")
    values, lines = _parsed(text[opening.end() : closing.start()], first)
    try:
        return convert(values, FrontMatter), lines, text[closing.end() :]
    except Misfit as misfit:
        raise Unclear(
            lines.get(str(misfit.key[0])) if misfit.key else first, f"in the front matter, {misfit}"
        ) from None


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
        lines[name] = line
        if value not in ("", "~", "null") or name not in FrontMatter.__struct_fields__:
            values[name] = _as_meant(name, value, line)
    return values, lines


def _as_meant(name: str, value: Any, line: int) -> Any:
    if name in ("scope", "unlock"):
        value = [value] if isinstance(value, str) and "," not in value else value
        if any(isinstance(item, str) and item.startswith(("\u201c", "\u2018")) for item in value):
            raise Unclear(line, f'`{name}` has curly quotes, which would become part of the pattern. Type " instead.')
    return value.lower() if name == "tier" and isinstance(value, str) else value
