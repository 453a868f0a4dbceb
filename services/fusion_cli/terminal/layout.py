"""Plain text that any terminal can show."""

import unicodedata
from collections.abc import Sequence

from fusion_contracts.api.views import RunView
from fusion_contracts.text import clip, one_line

MARGIN = 11


def quoted(text: str, size: int = 300) -> str:
    """Someone else's words, on one line, so that they cannot pass for a line of ours."""
    return clip(one_line(text), size)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows with their cells aligned. A column that is empty in every row takes no room."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True) if width
        ).rstrip()
        for row in rows
    ]


def section(heading: str, body: Sequence[str]) -> list[str]:
    """Lines beside a margin, which has the heading."""
    return [f"{'' if index else heading:<{MARGIN}}{line}" for index, line in enumerate(body)]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1 for c in text)


def flag_of(view: RunView) -> str:
    """The `server_flag` that a view's commands carry. The last of them quotes nobody's words."""
    return "".join("".join(step.command.partition(" --server ")[1:]) for step in view.next[-1:])
