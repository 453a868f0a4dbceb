"""What an agent's request asks for, and the form in which it is passed on."""

import re

import msgspec
from msgspec import Struct

from fusion_agents.program.untrusted import Json, at, count, objects_at, text_at
from fusion_agents.proxy.replies import Wire

# The tools with which a vendor's server reaches the web for the model.
_BROWSING = re.compile(r"web_?(search|fetch)|google_?search|url_?context|^mcp", re.IGNORECASE)


class Refused(Exception):
    """The request is not passed on. The text says why."""


class Asked(Struct, frozen=True):
    wire: Wire
    model: str
    others: list[str]  # that it names as fallbacks, or for a tool
    body: bytes
    metered_body: bytes | None  # with a request for the usage, where the agent made none
    limit: int  # of the reply's tokens, or 0
    tier: dict[str, str]
    browses: bool = False


def read_request(wire: Wire, body: bytes, model_in_path: str) -> Asked:
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        said: Json = msgspec.json.decode(body)
    except (ValueError, RecursionError) as error:
        raise Refused(f"the request is not a plain JSON object ({error})") from None
    if said.get("background"):
        raise Refused("a reply that is made in the background cannot be counted")
    if not isinstance(said.get("model") or "", str):
        raise Refused("`model` is not a name")
    others = [value for name, value in said.items() if name.lower() == "model"]
    for name in ("models", "fallbacks"):
        if isinstance(said.get(name), list):
            others += [text_at(each, "model") or each for each in said[name]]
    others += [tool.get("model") for tool in objects_at(said, "tools") if tool.get("type") != "image_generation"]

    metered_body = None
    if wire == "chat" and said.get("stream") and at(said, "stream_options", "include_usage") is not True:
        options = said["stream_options"] if isinstance(said.get("stream_options"), dict) else {}
        metered_body = msgspec.json.encode({**fields, "stream_options": {**options, "include_usage": True}})
    limit = count(said, "max_tokens", "max_completion_tokens", "max_output_tokens")
    return Asked(
        wire,
        model_in_path or text_at(said, "model"),
        [name for name in others if name and isinstance(name, str)],
        msgspec.json.encode(fields),  # of a field that is there twice, the server gets the one that was read
        metered_body,
        limit or count(said.get("generationConfig"), "maxOutputTokens"),
        {name: text_at(said, name) for name in ("service_tier", "speed") if text_at(said, name)},
        _browses(said),
    )


def _browses(said: Json) -> bool:
    """Whether it turns such a tool on, by a field of its own or a tool's kind. A function's name is not looked at."""
    tools = objects_at(said, "tools")
    fields = [name for name, value in said.items() if value not in (None, [])]
    words = [*fields, *(text_at(tool, "type") for tool in tools), *(key for tool in tools for key in tool)]
    return any(map(_BROWSING.search, words))
