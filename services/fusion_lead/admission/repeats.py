"""Whether a request that reuses an idempotency key is the one that started the run."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from fusion_contracts.api.requests import Origin, RunRequest
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.log.events import RunSpec
from fusion_contracts.names import digest_of
from fusion_contracts.settings.gate import Check, GateSettings

_LAST_IN_FORMAT_1: dict[type, str] = {
    Task: "unlock",
    Base: "extras",
    GateSettings: "pool",
    Check: "vars",
    Origin: "hidden",
}


def request_digest(request: RunRequest) -> str:
    origin = structs.replace(request.origin, task=None, patches=[], refs=[])  # it is their content that counts
    base = structs.replace(request.base, pack="", earlier=())  # the same commit may come as another difference
    return digest_of(msgspec.json.encode(structs.replace(request, origin=origin, base=base)))


def repeats_released(request: RunRequest, spec: RunSpec) -> bool:
    """Whether release 0.1.0 started this run from this request. A newer CLI packs the same commit in another way."""
    as_then = _in_format_1(structs.replace(request, base=spec.base, origin=spec.origin))
    return request.base.commit == spec.base.commit and digest_of(msgspec.json.encode(as_then)) == spec.request


def _in_format_1(value: Any) -> Any:
    """The value without the fields that were added since, unless they are set."""
    if isinstance(value, dict):
        return {key: _in_format_1(item) for key, item in value.items()}
    if not isinstance(value, Struct):
        return value
    kept, added = {}, False
    for field in structs.fields(value):
        item, default = getattr(value, field.name), field.default_factory
        if not added or item != (default() if callable(default) else field.default):
            kept[field.encode_name] = _in_format_1(item)
        added = added or field.name == _LAST_IN_FORMAT_1.get(type(value))
    return kept
