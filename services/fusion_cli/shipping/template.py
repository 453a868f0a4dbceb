"""The repository's own template for a request's description."""

import os
import re

from fusion_cli.inputs.markdown import scan
from fusion_contracts.text import clip, encoding_of, plain_newlines
from fusion_workspace.git.process import Git

_GITHUB = [
    f"{folder}pull_request_template{suffix}" for folder in (".github/", "", "docs/") for suffix in (".md", ".txt", "")
]
_GITLAB = [".gitlab/merge_request_templates/default.md"]
_ABOUT_THE_CHANGE = re.compile(r"(?i)descri|summary|^what\b|^(proposed )?changes|overview")
_CHARS = 15_000


def template(git: Git, commit: str, *, gitlab: bool) -> str:
    """The default one in that commit, or nothing. Forges find it in any letter case."""
    folders = (".", ".github/", "docs/", ".gitlab/merge_request_templates/")
    listed = os.fsdecode(git.run("ls-tree", "-z", "--full-tree", commit, "--", *folders)).split("\0")
    rows = (row.split(maxsplit=3) for row in listed if row.startswith("100"))
    blobs = {path.lower(): blob for _, _, blob, path in rows}
    found = next((blobs[name] for name in (_GITLAB if gitlab else _GITHUB) if name in blobs), None)
    data = git.run("cat-file", "blob", found) if found else b""
    return clip(plain_newlines(data.decode(encoding_of(data), "replace")), _CHARS)


def filled(form: str, description: str) -> str:
    """The template, with the description in its section for that, or else first. Its boxes are a person's to tick."""
    whole = len(form) < _CHARS  # one that was cut may end inside a comment, which would hide what follows
    headings = [line for line in scan(form) if line.kind == "heading"] if whole else []
    chosen = next((line for line in headings if _ABOUT_THE_CHANGE.search(line.text)), None)
    lines = form.split("\n")
    at = next((line.number - 1 for line in headings if line.number > chosen.number), len(lines)) if chosen else 0
    parts = ("\n".join(lines[:at]), description, "\n".join(lines[at:]))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"
