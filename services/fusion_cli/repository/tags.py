"""The tags of a checkout, chosen so that `git describe` names the tag that it names in the clone.

A tag whose commit the checkout lacks moves to the oldest commit that it has. Among the tags of one commit git prefers
an annotated one, and then the newest. So their order stands in for their distance.
"""

import re
from collections import defaultdict

from fusion_cli.repository.history import History
from fusion_contracts.artifacts.trees import Tag
from fusion_workspace.git.process import Git

_SEARCHED = 20_000  # commits
_MOVED, _MOST = 100, 1_000
_VERSION = re.compile(r"\d\.\d|^v\d")
_NUMBER = re.compile(r"\d+")


def for_checkouts(git: Git, head: str, tags: list[Tag], nearest: str, history: History) -> list[Tag]:
    """`tags` are all of the clone's, the newest first, and `nearest` is what `git describe --tags` names."""
    walked = git.line("rev-list", f"--max-count={_SEARCHED + len(history.commits)}", head, "--").split()
    distance = {commit: at for at, commit in enumerate(walked)}
    distance |= {tag.commit: -1 for tag in tags if tag.name == nearest}
    behind = [tag for tag in tags if tag.commit in distance]
    behind.sort(key=lambda tag: (distance[tag.commit], not tag.annotated, "" if tag.annotated else tag.name))
    moved = _worth_moving([tag for tag in behind if tag.commit not in history.commits])
    groups = defaultdict(list)
    for tag in [tag for tag in behind if tag.commit in history.commits][:_MOST]:
        groups[tag.commit].append(tag)
    groups[history.oldest] += [tag for tag in behind if tag in moved]
    if len(history.commits) == 1 and not any(tag.annotated for tag in behind):
        return [Tag(tag.name, head) for tag in groups[head]]  # a plain `git describe` has always found these
    return [Tag(tag.name, commit, _annotated(tag, group)) for commit, group in groups.items() for tag in group]


def _worth_moving(tags: list[Tag]) -> set[Tag]:
    """The nearest that `v*` would find, then those for `v1.*`, then for `v1.2.*`, and then the nearest of the rest."""
    chosen: list[Tag] = []
    for fixed in range(3):
        shapes: dict[object, Tag] = {}
        for tag in tags:
            shapes.setdefault((_NUMBER.sub("0", tag.name), *_NUMBER.findall(tag.name)[:fixed], tag.annotated), tag)
        versions = [tag for tag in shapes.values() if _VERSION.search(tag.name)]
        chosen += versions if fixed else [*versions, *shapes.values()]
    return set(list(dict.fromkeys(chosen + tags))[:_MOVED])


def _annotated(tag: Tag, group: list[Tag]) -> bool:
    """A lightweight tag stays one, unless a farther tag would then hide it. One like `nightly` gives way."""
    farther = [other for other in group[group.index(tag) :] if other.commit != tag.commit]
    if tag.annotated or not farther:
        return tag.annotated
    return bool(_VERSION.search(tag.name)) or not any(other.annotated for other in group)
