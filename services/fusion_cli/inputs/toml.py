"""TOML, with errors that name the line."""

import re
import tomllib
from pathlib import Path
from typing import Any

from fusion_cli.inputs.shape import Key
from fusion_contracts.errors import BadInput
from fusion_contracts.text import clip

_PART = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_NAME = rf"{_PART}(?:\s*\.\s*{_PART})*"
_TABLE = re.compile(rf"\s*(\[\[?)\s*({_NAME})\s*\]\]?\s*(?:#.*)?$")
_ASSIGNMENT = re.compile(rf"\s*({_NAME})\s*=")

# What the parser said, what the line holds, and the fix. The first that applies is given.
_ADVICE = (
    ("", r"[\u201c\u201d\u2018\u2019]", 'Replace the curly quotes with straight ones (").'),
    ("", r"[\xa0\u200b\u3000\ufeff]", "The line holds an invisible or non-breaking space: type it again."),
    ("twice|overwrite|Duplicate", "", "A key or a table may appear only once: merge the two."),
    ("Unescaped|hex", "", "Double each backslash, or put the value in 'single quotes'."),
    ("Expected '='", r"^\s*(//|;)", "Start a comment with #."),
    ("Expected '='", "", "Write `key = value`."),
    ("Invalid value", r"\b(True|False)\b", "Write true and false in lower case."),
    ("Invalid value|Expected newline", "", 'Put text in "quotes", and write numbers without a unit.'),
    ("Unclosed|Unterminated|Illegal character", "", "Look for a missing comma, bracket or quote here or just above."),
    ("", "", "Correct the line."),
)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{path}: its values are nested too deeply to be a configuration.") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[0]), len(lines)) if (found := re.findall(r"\d+", place)) else len(lines)
        line = lines[number - 1]
        advice = next(fix for said, held, fix in _ADVICE if re.search(said, cause) and re.search(held, line))
        raise BadInput(
            f"{path}, line {number}: not valid TOML ({cause}). {advice}\n  {clip(line.strip(), 200)}"
        ) from None


def line_of(key: Key, text: str) -> int | None:
    """The line that sets the key, or the nearest table around it. The parser keeps no positions."""
    best, depth = None, 0
    table: Key = ()
    seen: dict[Key, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if header := _TABLE.match(line):
            table = _parts(header[2])
            if header[1] == "[[":
                seen[table] = seen.get(table, -1) + 1
                table = (*table, seen[table])
            here = table
        elif assignment := _ASSIGNMENT.match(line):
            here = (*table, *_parts(assignment[1]))
        else:
            continue
        shared = min(len(here), len(key))
        if shared > depth and here[:shared] == key[:shared]:
            best, depth = number, shared
    return best


def _parts(name: str) -> Key:
    return tuple(part.strip("\"'") for part in re.findall(_PART, name))
