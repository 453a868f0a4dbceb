"""Comments on a forge, and which of them may instruct agents: those by people who may write to the repository."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from fusion_cli.forges import Api, Denied
from fusion_cli.inputs.unseen import visible
from fusion_contracts.text import clip, counted, one_line, plain_newlines, printable

_DEVELOPER = 30  # GitLab's least role that may push


class Person(Struct, frozen=True):
    id: int = 0
    login: str = ""  # GitHub's word
    username: str = ""  # GitLab's


class Position(Struct, frozen=True):
    """Where a GitLab note stands."""

    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None
    head_sha: str | None = None


class Comment(Struct, frozen=True):
    """A comment, a review or a note, with the fields of both forges."""

    id: int = 0
    body: str | None = None
    # GitHub's
    user: Person | None = None
    author_association: str = ""
    path: str | None = None
    line: int | None = None  # None once the line has changed
    side: Literal["LEFT", "RIGHT"] | None = None
    in_reply_to_id: int | None = None
    commit_id: str | None = None
    state: str = ""  # of a review
    # GitLab's
    author: Person | None = None
    system: bool = False
    internal: bool = False
    resolved: bool | None = None
    position: Position | int | None = None  # GitHub has a number of that name

    @property
    def text(self) -> str:
        return printable(visible(plain_newlines(self.body or ""))).strip()

    @property
    def by(self) -> Person:
        return self.user or self.author or Person()


class _Access(Struct, frozen=True):
    permission: str = ""  # GitHub's, in which `maintain` is given as `write`
    access_level: int = 0


def by_writers(comments: Iterable[Comment], project: Api) -> list[Comment]:
    """Those with words, by people whom the forge confirms as writers."""

    @cache
    def writes(person: Person) -> bool:
        login = quote(person.login, safe="")
        path = f"/collaborators/{login}/permission" if login else f"/members/all/{person.id}"
        try:
            access = project.call("GET", path, _Access)
        except Denied:  # a stranger, or a token that may not ask
            return False
        return access.permission in ("admin", "write") or access.access_level >= _DEVELOPER

    said = [each for each in comments if each.text and not (each.system or each.internal)]
    kept = [each for each in said if each.author_association == "OWNER" or (project.token and writes(each.by))]
    if others := [each.by.login or each.by.username or "a deleted user" for each in said if each not in kept]:
        names = clip(one_line(", ".join(dict.fromkeys(others))), 200)
        left_out = f"{counted(len(others), 'comment')} by {names}"
        print(f"Left out: {left_out}, whom {project.name} does not confirm as able to write here.", file=sys.stderr)
    return kept
