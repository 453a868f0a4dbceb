"""Reads what an agent wrote, which may be of any size and any shape."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from fusion_contracts.usage import Usage

Json = dict[str, Any]


def json_object(data: bytes | str) -> Json:
    """The object, or an empty one."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data, type=Json)
    return {}


def events(output: bytes) -> Iterator[Json]:
    """The lines that are JSON objects. A cut log has others."""
    return filter(None, (json_object(line) for line in output.splitlines() if line.startswith(b"{")))


def last_event(output: bytes) -> Json:
    end = len(output) - output.endswith(b"\n")
    return json_object(output[output.rfind(b"\n", 0, end) + 1 : end])


def at(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def objects_at(value: object, *keys: str) -> list[Json]:
    """The objects in a list, or among the values of an object."""
    found = at(value, *keys)
    items = found.values() if isinstance(found, dict) else found if isinstance(found, list) else ()
    return [item for item in items if isinstance(item, dict)]


def count(value: object, *keys: str) -> int:
    """The sum of these fields, each of them a plausible count or else taken for 0."""
    return sum(found for key in keys if type(found := at(value, key)) is int and 0 <= found < 1 << 40)


def priced(input_tokens: int, output_tokens: int, usd: object = None) -> Usage:
    """A usage with its cost. A cost of 0 counts as unknown, since tools report that for a price they lack."""
    return Usage(input_tokens, output_tokens, float(usd) if isinstance(usd, int | float) and 0 < usd <= 1e6 else None)


def summed(replies: Collection[object], inputs: list[str], outputs: list[str], usd: object = None) -> Usage:
    """The usage of all replies. `inputs` and `outputs` name the fields in which each counts its tokens."""
    return priced(sum(count(each, *inputs) for each in replies), sum(count(each, *outputs) for each in replies), usd)
