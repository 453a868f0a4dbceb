"""Finding the JSON in a judge's reply, among its prose and after its thinking."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from fusion_contracts.artifacts.judging import Severity

# The opening tag is often the chat template's, and not in the reply. So only the end is looked for.
_END_OF_THINKING = r"""
    </(?:\w+:)?(?:think|thinking|thoughts?|reasoning|reflection|analysis|scratchpad)> | \[/THINK\] | ◁/think▷
    | <\|(?:end_of_thought|END_THINKING)\|> | <\|channel\|>final | <channel\|>
"""
_ENDING = re.compile(_END_OF_THINKING, re.VERBOSE | re.IGNORECASE)
_MARK = re.compile(rf'(?P<object>\{{\s*") | {_END_OF_THINKING}', re.VERBOSE | re.IGNORECASE)
_SEVERITIES = {name: name for name in get_args(Severity)} | {
    **dict.fromkeys(("critical", "blocker", "blocking", "major", "error"), "high"),
    **dict.fromkeys(("moderate", "warning"), "medium"),
    **dict.fromkeys(("minor", "nit", "info"), "low"),
}


class Found(NamedTuple):
    """An outermost JSON object, or the start of one."""

    part: int  # how many ends of thinking stand before it
    text: str
    value: dict[str, Any]  # empty if it is broken
    error: json.JSONDecodeError | None = None


def objects(text: str) -> Iterator[Found]:
    """A tag within a whole object is a quotation, and ends nothing."""
    decoder, position, part = json.JSONDecoder(), 0, 0
    while mark := _MARK.search(text, position):
        start, position = mark.span()
        if not mark["object"]:
            part += 1
            continue
        try:
            value, position = decoder.raw_decode(text, start)
            yield Found(part, text[start:position], value)
        except json.JSONDecodeError as error:
            # A draft may break off inside a string, which then runs on past the tag.
            ending = _ENDING.search(text, position, error.pos)
            position = ending.start() if ending else max(error.pos, position)
            yield Found(part, text[start:position], {}, error)


def is_inquiry(value: dict[str, Any]) -> bool:
    """A schema makes a model write every key, so the empty ones say nothing."""
    return value.get("inquiry") is not None and not value.get("assessments")


def is_verdict(value: dict[str, Any]) -> bool:
    return "assessments" in value and not is_inquiry(value)


def tidy_verdict(value: dict[str, Any]) -> dict[str, Any]:
    """The verdict with each finding's `severity` and `probe` in their one form. Neither can make it invalid."""
    _recase([value.get("recommendation")], "action", "label")
    _recase(value.get("grafts"), "label", "side")
    _recase(value["assessments"], "label")
    if isinstance(value.get("ranking"), list):
        value["ranking"] = [_cased(label) for label in value["ranking"]]
    for assessment in _dicts(value["assessments"]):
        _recase(assessment.get("criteria"), "id")
        _recase(assessment.get("findings"), "side")
        for finding in _dicts(assessment.get("findings")):
            probe = re.fullmatch(r"[Pp]?(\d{1,4})", str(finding.get("probe")).strip())
            finding["severity"] = _SEVERITIES.get(str(finding.get("severity")).strip().lower())
            finding["probe"], finding["basis"] = probe and f"P{int(probe[1])}", "read"
    return value | {"grafts": []} if value.get("grafts") is None else value


def tidy_inquiry(inquiry: Any) -> Any:
    """The inquiry without nulls. A probe's files may be a list, since vendors' schemas allow no free keys."""
    if not isinstance(inquiry, dict):
        return inquiry
    for question in (question for questions in inquiry.values() for question in _dicts(questions)):
        _recase([question], "label")
        if isinstance(files := question.get("files"), list) and files == _dicts(files):
            question["files"] = {str(file.get("path", "")): file.get("text") for file in files}
        for key in [key for key, item in question.items() if item is None or (key, item) in _THE_BASE]:
            del question[key]
    return {key: questions for key, questions in inquiry.items() if questions is not None}


_THE_BASE = [("label", ""), ("label", "base")]


def _recase(items: Any, *keys: str) -> None:
    """A vendor's structured output may change the letter case of an enum's value."""
    for item in _dicts(items):
        for key in item.keys() & keys:
            item[key] = _cased(item[key])


def _cased(name: Any) -> Any:
    """A name as Fusion writes it: `A` and `C1` in capitals, and words such as `ship` and `risk` in small letters."""
    if not isinstance(name, str):
        return name
    return name.upper() if re.fullmatch(r"[A-Za-z]{1,2}[\d.]*", name) else name.lower()


def _dicts(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
