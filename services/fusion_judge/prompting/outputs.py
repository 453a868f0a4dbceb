"""A probe's outputs as a model reads them: what several share is printed once."""

import difflib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fusion_contracts.artifacts.inquiries import ProbeAnswer, ProbeOutput

_SHORT = 80  # characters; such an output is plainer printed again
_COMPARED = 4  # of the outputs that are printed whole


class Result(NamedTuple):
    heading: str
    texts: list[str]  # what the probe printed, which a prompt must fence


def results(answer: ProbeAnswer) -> Iterator[Result]:
    """The base's result and then the entries', each whole or by how it differs from one above."""
    printed: dict[str, str] = {}
    for one in (answer.base, *answer.outputs):
        heading = f"On {_whose(one)}: {one.ending()}"
        notes = [one.note] if one.note else []
        if not one.output:
            yield Result(f"{heading}, no output" if one.ran else heading, notes)
            continue
        changes = {name: _changes(text, one.output) for name, text in islice(printed.items(), _COMPARED)}
        nearest = min(changes, key=lambda name: len(changes[name]), default=None)
        if nearest is None or len(one.output) <= _SHORT + len(changes[nearest]):
            printed[_whose(one)] = one.output
            yield Result(heading, [*notes, one.output])
        elif changes[nearest]:
            yield Result(f"{heading}; it reads as on {nearest}, but for", [changes[nearest], *notes])
        else:
            yield Result(f"{heading}; it reads as on {nearest}", notes)


def _whose(one: ProbeOutput) -> str:
    return ", ".join(f"entry {label}" for label in one.labels) or "the base"


def _changes(before: str, after: str) -> str:
    """The lines that differ, with one on each side, which may name their case."""
    rows = islice(difflib.unified_diff(before.split("\n"), after.split("\n"), n=1, lineterm=""), 2, None)
    return "\n".join("@@" if row.startswith("@@") else row for row in rows)
