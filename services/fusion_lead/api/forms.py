"""The review page's forms, read as requests."""

import re
from collections.abc import Iterator

import msgspec

from fusion_contracts import limits
from fusion_contracts.api.family import FollowUpKind
from fusion_contracts.api.requests import NO_REASON, FollowUp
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
        text, comments = _words(form.get("text", "")), list(_comments(form))
        if not (text or comments):
            raise BadInput("Say what should change, here or in a comment on a line of the diff.")
        _limit("Your request", len(text), limits.FEEDBACK_CHARS)
        _limit("Your request", len(comments), limits.CITATIONS, "comments")
        for each in comments:
            _limit(f"Your comment on {each['path']}:{each['line']}", len(str(each["text"])), limits.FEEDBACK_CHARS)
        asked |= {"text": text, "comments": comments}
    _limit("The list of tests to unlock", len(boxes["unlock"]), limits.UNLOCKED, "paths")
    for path in boxes["unlock"]:
        _limit("A path to unlock", len(path), limits.SHORT_CHARS)
    try:
        return msgspec.convert(asked, FollowUp)
    except msgspec.ValidationError as error:
        raise BadInput("This form is not as the page made it. Reload the page and try again.") from error


def reason(form: dict[str, str]) -> str:
    """Why a person rejects a run."""
    text = _words(form.get("reason", ""))
    _limit("Your reason", len(text), limits.QUOTE_CHARS)
    return text or NO_REASON


def _limit(what: str, size: int, most: int, unit: str = "characters") -> None:
    if size > most:
        raise BadInput(f"{what} has {size:,} {unit}, and the limit is {most:,}. Shorten it.")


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
