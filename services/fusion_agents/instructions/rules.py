"""The repository's rules as a part of an agent's prompt. The programs' own ways to load them differ, and are off."""

import posixpath

from fusion_agents.prompts import fence
from fusion_contracts.text import clip
from fusion_workspace.git.paths import folders_of, shown
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project import house_rules

FILE_CHARS = 32_000
_OPENING_CHARS = 600
_NAMED = 40
_HEADING = "# The repository's rules\n\nFollow these, except where your orders above say otherwise."


def with_rules(prompt: str, workspace: Workspace, start: str, *, shell: bool) -> str:
    """The prompt, then the rules from the top down to the folder `start`. They are the base's, as a jury's are."""
    paths = set(workspace.base_paths())
    folders = set(folders_of([posixpath.normpath(posixpath.join(start, "file"))]))
    texts = house_rules.gather(folders, paths, workspace.text)
    # aider takes a bare path for a wish to be shown that file, which would be a second time.
    parts = [f"## ./{shown(path)}\n\n{_told(text, shell=shell)}" for path, text in texts.items()]
    every = {path for path in paths if posixpath.basename(path) in house_rules.NAMES}
    if others := sorted(every.difference(house_rules.chosen(folders, paths)), key=house_rules.outermost):
        listed = "".join(f"./{shown(path)}\n" for path in others[:_NAMED])
        more = f"\n\n{len(others) - _NAMED} more have the same names." if len(others) > _NAMED else ""
        parts.append(f"Each of these is for its own folder. Read it before you work there.\n\n{fence(listed)}{more}")
    return "\n\n".join([prompt.rstrip("\n"), _HEADING, *parts]) + "\n" if parts else prompt


def _told(text: str, *, shell: bool) -> str:
    """One file. An agent with a shell can read a long one itself."""
    if shell and len(text) > house_rules.SHORT:
        parts = [
            "It is long. Before you change anything, read what bears on your work in the file and its `@` imports.",
            fence(clip(text, _OPENING_CHARS), "markdown"),
        ]
        if headings := house_rules.outline(house_rules.sections(text)):
            parts += ["Its sections:", fence(headings)]
        return "\n\n".join(parts)
    if len(text) > FILE_CHARS:
        return f"{fence(text[:FILE_CHARS], 'markdown')}\n\nThe rest is cut: read it in the file."
    return fence(text, "markdown")
