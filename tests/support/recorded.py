"""The runs that earlier releases stored."""

import json
import tarfile
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "stored" / "recorded"
RECORDINGS = ["format-1-endings", "format-2-endings", "format-3-endings"]
"""The archives that hold every ending of a run."""


def _extract(name, folder):
    with tarfile.open(RECORDED / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def unpack(name, folder):
    """Lays a recording in a project's folder, and returns what `show` said of each run."""
    _extract(name, folder)
    return json.loads((folder / "shown.json").read_text())


def within(new, old):
    """The new value without the fields that were added since the old one. Advice is today's, and is not stored."""
    if isinstance(new, dict) and isinstance(old, dict):
        todays = ["next", "cost", "usage"] if new.get("withheld") else ["next"]  # a withheld cost was shown as 0
        return {key: old[key] if key in todays else within(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(within, new, old))
    return new
