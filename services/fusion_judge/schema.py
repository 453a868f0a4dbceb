"""The JSON Schema of a verdict on one packet, or of an inquiry in its place, for servers that constrain a reply.

A model writes keys in this order, so each reason comes before the conclusion that it supports.
"""

from copy import deepcopy
from itertools import permutations
from typing import Any, get_args

from fusion_contracts.artifacts.judging import Action, Packet, Severity, Side
from fusion_judge.request import Request

Schema = dict[str, Any]

_MOST_PERMUTED = 5  # entries; their 120 orders are as many as a grammar should list
_SHORT_TEXT = 400  # characters
_SHORT_FILE = 1500
_FEW = 3  # citations, or questions of a kind


def reply_schema(request: Request, error: str | None, *, exact: bool = False) -> Schema:
    """The schema of what the judge may reply now.

    Vendors cache a schema with the prompt. So it stays as it was after the last inquiry, unless a reply is refused.
    """
    packet = request.packet
    verdict = verdict_schema(packet, exact=exact)
    if not packet.inquiries and (exact or error or not packet.answers):
        return verdict
    if exact:
        return {"type": "object", "anyOf": [_object(inquiry=_inquiry(packet, exact=True)), verdict]}
    # Strict modes want one object at the root, with every key required.
    fields = {"inquiry": _inquiry(packet, exact=False), **verdict["properties"]}
    return _object(**{name: _or_null(field) for name, field in fields.items()})


def verdict_schema(packet: Packet, *, exact: bool) -> Schema:
    """The schema, in the part of JSON Schema that vendors accept.

    A model can still repeat a letter or run on for ever. `exact` rules that out, where the server compiles a grammar.
    """
    labels = [entry.label for entry in packet.entries]
    criteria = [criterion.id for criterion in packet.criteria]
    text = _text(exact, _SHORT_TEXT)
    cited = {"path": text, "line": _or_null({"type": "integer"}), "side": _one_of(*get_args(Side)), "text": text}
    finding = cited | {"probe": _or_null(text), "severity": _one_of(*get_args(Severity))}

    def one_each(key: str, names: list[str], **fields: Schema) -> Schema:
        size = {"type": "array", "minItems": len(names), "maxItems": len(names)}
        if exact:
            return size | {"prefixItems": [_object(**{key: _one_of(name)}, **fields) for name in names]}
        return size | {"items": _object(**{key: _one_of(*names)}, **fields)}

    marks = one_each("id", criteria, reason=text, satisfied={"type": "boolean"})
    ranking: Schema = {"type": "array", "items": _one_of(*labels), "minItems": len(labels), "maxItems": len(labels)}
    if exact and len(labels) <= _MOST_PERMUTED:
        ranking = {"enum": [list(order) for order in permutations(labels)]}
    return _object(
        assessments=one_each("label", labels, findings=_several(exact, **finding), criteria=marks),
        grafts=_several(exact, label=_one_of(*labels), **cited),
        ranking=ranking,
        recommendation=_object(reason=text, label=_one_of(*labels), action=_one_of(*get_args(Action))),
    )


def without_array_bounds(schema: Any) -> Any:
    """The schema for Gemini, which refuses one with many nested bounds. `read_reply` counts the items in any case."""
    if isinstance(schema, dict):
        return {key: without_array_bounds(part) for key, part in schema.items() if key not in ("minItems", "maxItems")}
    return list(map(without_array_bounds, schema)) if isinstance(schema, list) else schema


def _inquiry(packet: Packet, *, exact: bool) -> Schema:
    short, line = _text(exact, _SHORT_TEXT), _or_null({"type": "integer"})
    label = _one_of("base", *(entry.label for entry in packet.entries))
    return _object(
        reads=_several(exact, path=short, label=label, start=line, end=line),
        searches=_several(exact, text=short, label=label, path=_or_null(short)),
        probes=_several(exact, files=_several(exact, path=short, text=_text(exact, _SHORT_FILE)), run=short),
    )


def _text(exact: bool, most: int) -> Schema:
    return {"type": "string"} | ({"minLength": 1, "maxLength": most} if exact else {})


def _several(exact: bool, **fields: Schema) -> Schema:
    return {"type": "array", "items": _object(**fields)} | ({"maxItems": _FEW} if exact else {})


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _object(**fields: Schema) -> Schema:
    # Copied, because a client rewrites the schema in place, and a part that two fields share would be rewritten twice.
    properties = {name: deepcopy(field) for name, field in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}


def _one_of(*names: str) -> Schema:
    return {"type": "string", "enum": list(names)}
