"""Reading a judge's reply. The judge's worker and the lead both apply these rules."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, TypeVar

import msgspec

from fusion_contracts import limits
from fusion_contracts.artifacts import replies
from fusion_contracts.artifacts.inquiries import Inquiry
from fusion_contracts.artifacts.judging import Assessment, Packet, Verdict
from fusion_contracts.text import clip, one_line
from fusion_contracts.usage import Usage

_MOST_OBJECTS = 1000  # each false start costs a pass over the reply
_MOST_PROBLEMS = 12
_NO_VERDICT = "the reply holds no JSON object with the keys `assessments`, `ranking` and `recommendation`"
_T = TypeVar("_T")


class BadVerdict(Exception):
    """The reply is no verdict on this packet. The message tells the judge what to correct."""


def read_reply(reply: bytes, packet: Packet) -> Verdict | Inquiry:
    """The reply's verdict or, if it has none and the packet allows one, its inquiry."""
    found = _answering_objects(reply)
    if not found:
        raise BadVerdict(_NO_VERDICT)
    if verdicts := [_typed(replies.tidy_verdict(value), Verdict) for value in found if replies.is_verdict(value)]:
        return _complete(verdicts, packet)
    if not packet.inquiries:
        raise BadVerdict("the reply is an inquiry, and none is left; give the verdict")
    inquiry = _typed(replies.tidy_inquiry(found[-1]["inquiry"]), Inquiry)
    if inquiry == Inquiry():
        raise BadVerdict("the inquiry has no `reads`, `searches` or `probes`; ask something, or give the verdict")
    return inquiry


def _complete(verdicts: list[Verdict], packet: Packet) -> Verdict:
    """The one complete verdict among these. Its citations are not checked here."""
    if any(other != verdicts[0] for other in verdicts[1:]):
        raise BadVerdict("the reply holds two different verdicts; give exactly one")
    if problems := _problems(verdicts[0], packet):
        more = len(problems) - _MOST_PROBLEMS
        raise BadVerdict("; ".join(problems[:_MOST_PROBLEMS]) + (f"; and {more} more" if more > 0 else ""))
    return verdicts[0]


def filed_verdict(reply: bytes) -> Verdict:
    """The verdict in a reply that was accepted once. Today's checks do not apply to it, and none may be added here."""
    return msgspec.convert(replies.tidy_verdict(_last(reply, replies.is_verdict, "verdict")), Verdict)


def filed_inquiry(reply: bytes) -> Inquiry:
    """As `filed_verdict`, for an inquiry."""
    return msgspec.convert(replies.tidy_inquiry(_last(reply, replies.is_inquiry, "inquiry")["inquiry"]), Inquiry)


def _last(reply: bytes, fits: Callable[[dict[str, Any]], bool], what: str) -> dict[str, Any]:
    found = [each.value for each in replies.objects(reply.decode(errors="replace")) if fits(each.value)]
    if not found:
        raise BadVerdict(f"the reply holds no {what}")
    return found[-1]


def reported_usage(reply: bytes) -> Usage:
    """The `usage` that a command judge put in its reply. Without a readable one, the cost is unknown."""
    try:
        return msgspec.convert(_answering_objects(reply)[-1]["usage"], Usage)
    except (BadVerdict, LookupError, msgspec.ValidationError):
        return Usage()


def _answering_objects(reply: bytes) -> list[dict[str, Any]]:
    """The verdicts and inquiries in the reply. Those in a model's thinking are drafts, if any follows it."""
    if len(reply) > limits.VERDICT_BYTES:
        raise BadVerdict(f"the reply is larger than {limits.VERDICT_BYTES // limits.MIB} MiB")
    try:
        found = list(islice(replies.objects(reply.decode(errors="replace")), _MOST_OBJECTS))
    except (RecursionError, ValueError):
        raise BadVerdict("the reply's JSON is nested too deeply, or holds a number that is too long") from None
    if len(found) == _MOST_OBJECTS:
        raise BadVerdict(f"the reply holds more than {_MOST_OBJECTS} JSON objects; give the verdict alone")
    answering = [each for each in found if _answers(each)]
    final = [each for each in answering if each.part == answering[-1].part]
    whole = [each for each in final if not each.error]
    for each in final:
        # A broken verdict must not give way to a whole one that the judge merely quoted.
        if each.error and '"assessments"' in each.text:
            raise BadVerdict(f"the verdict is not valid JSON: {each.error}")
        if each.error and not whole:
            raise BadVerdict(f"the inquiry is not valid JSON: {each.error}")
    return [json.loads(each.text, object_pairs_hook=_once) for each in whole]


def _answers(found: replies.Found) -> bool:
    if found.error:
        return '"assessments"' in found.text or '"inquiry"' in found.text
    return replies.is_verdict(found.value) or replies.is_inquiry(found.value)


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if value.setdefault(key, item) != item:
            raise BadVerdict(f"the key {_quoted(key)} has two different values in one object")
    return value


def _typed(found: Any, kind: type[_T]) -> _T:
    name = kind.__name__.lower()
    try:
        typed = msgspec.convert(found, kind)
        msgspec.json.encode(typed)
    except msgspec.ValidationError as error:
        raise BadVerdict(f"the {name} has the wrong form: {clip(one_line(str(error)), 300)}") from None
    except UnicodeError:
        raise BadVerdict(f"the {name} holds half of a \\u surrogate pair, which is not text") from None
    return typed


def _problems(verdict: Verdict, packet: Packet) -> list[str]:
    labels = [entry.label for entry in packet.entries]
    problems = _each_once("`assessments`", "entry", [each.label for each in verdict.assessments], labels)
    for assessment in verdict.assessments:
        if assessment.label in labels:
            problems += _mark_problems(assessment, packet)
    problems += _each_once("`ranking`", "entry", verdict.ranking, labels)
    problems += _unknown("`recommendation`", "entry", [verdict.recommendation.label], labels)
    problems += _unknown("`grafts`", "entry", [graft.label for graft in verdict.grafts], labels)
    if not verdict.recommendation.reason.strip():
        problems.append("`recommendation` gives no reason")
    return problems or _contradiction(verdict, packet)


def _mark_problems(assessment: Assessment, packet: Packet) -> list[str]:
    place = f"the assessment of {assessment.label}"
    asked = [criterion.id for criterion in packet.criteria]
    problems = _each_once(place, "criterion", [mark.id for mark in assessment.criteria], asked)
    bare = [mark.id for mark in assessment.criteria if not mark.reason.strip()]
    return problems + [f"{place} gives no reason for {_quoted(name)}" for name in bare]


def _each_once(place: str, noun: str, given: Sequence[str], wanted: Sequence[str]) -> list[str]:
    counts = Counter(given)
    return [
        *_unknown(place, noun, given, wanted),
        *(f"{place} leaves out {noun} {name}" for name in wanted if not counts[name]),
        *(f"{place} has {noun} {name} more than once" for name in wanted if counts[name] > 1),
    ]


def _unknown(place: str, noun: str, given: Sequence[str], wanted: Sequence[str]) -> list[str]:
    strangers = [name for name in dict.fromkeys(given) if name not in wanted]
    return [f"{place} names the unknown {noun} {_quoted(name)} (use {', '.join(wanted)})" for name in strangers]


def _contradiction(verdict: Verdict, packet: Packet) -> list[str]:
    advice = verdict.recommendation
    deciding = {criterion.id for criterion in packet.criteria if criterion.decides}
    marks = next(each.criteria for each in verdict.assessments if each.label == advice.label)
    failed = [mark.id for mark in marks if not mark.satisfied and mark.id in deciding]
    if advice.action != "ship" or not failed:
        return []
    return [
        f"the verdict recommends `ship` for {advice.label} but finds that it does not satisfy {', '.join(failed)}; "
        "recommend another entry, or `salvage` if none is good enough"
    ]


def _quoted(name: str) -> str:
    return f'"{clip(one_line(name), 40)}"'
