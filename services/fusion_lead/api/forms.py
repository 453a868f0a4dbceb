"""The review page's forms, read as requests."""

import re
from collections.abc import Iterator

import msgspec

from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.requests import FollowUp
from fusion_contracts.errors import BadInput
from fusion_contracts.text import plain_newlines

_COMMENT = re.compile(r"comment:(old|new):([0-9]{1,9}):(.+)", re.DOTALL)


def follow_up(kind: FollowUpKind, form: dict[str, str]) -> FollowUp:
    """A ticked box is a field named `waive:CRITERION` or `unlock:PATH`, and a comment is `comment:SIDE:LINE:PATH`."""
    asked: dict[str, object] = {"kind": kind, "entry": form.get("entry"), "accept": "accept" in form}
    boxes = {box: [name[len(box) + 1 :] for name in form if name.startswith(f"{box}:")] for box in ("waive", "unlock")}
    boxes["unlock"] += [line.strip() for line in form.get("unlock", "").splitlines() if line.strip()]
    asked |= boxes
    if kind == "revise":
        asked |= {"text": _words(form.get("text", "")), "comments": list(_comments(form))}
        if not (asked["text"] or asked["comments"]):
            raise BadInput("Say what should change, here or in a comment on a line of the diff.")
    try:
        return msgspec.convert(asked, FollowUp)
    except msgspec.ValidationError as error:
        raise BadInput(f"The form holds more than a follow-up takes: {error}.") from error


def typed(form: dict[str, str]) -> str:
    """All that a person wrote in a form, to give back with an error."""
    comments = [f"{each['path']}:{each['line']}: {each['text']}" for each in _comments(form)]
    return "\n\n".join(filter(None, [_words(form.get("text") or form.get("reason", "")), *comments]))


def _comments(form: dict[str, str]) -> Iterator[dict[str, object]]:
    for name, text in form.items():
        if (place := _COMMENT.fullmatch(name)) and text.strip():
            yield {"path": place[3], "line": int(place[2]), "side": place[1], "text": _words(text)}


def _words(text: str) -> str:
    return plain_newlines(text).strip()
