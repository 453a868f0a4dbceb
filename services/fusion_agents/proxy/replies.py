"""Reads the model and the usage out of a reply as it passes, without keeping the reply."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec

from fusion_agents.program.untrusted import Json, at, objects_at, text_at

Wire = Literal["anthropic", "responses", "chat", "gemini"]

_HELD = 1 << 17  # bytes of one event, past which its long strings are dropped
_MOST = 1 << 22  # bytes of an event that has no long strings left
_SHORT = 200
_USAGE_ALONE = re.compile(rb'data:(?=.*"choices"\s*:\s*\[\s*\])(?=.*"usage"\s*:\s*\{)')
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+(?:(?P<closed>")|(?P<escape>\\?)\Z)', re.DOTALL)


class Reader:
    """One reply: a JSON document, or server-sent events that each hold one."""

    def __init__(self, wire: Wire) -> None:
        self.model = ""
        self.counts: Json = {}
        self.tier: dict[str, str] = {}
        self.size, self.searches = 0, 0  # its bytes, and the web searches that its counts leave out
        self.final = False  # whether the counts that end a reply have been seen
        self._wire, self._held, self._limit = wire, b"", _HELD
        self._is_document: bool | None = None

    def feed(self, chunk: bytes) -> bool:
        """Returns whether that changed the counts."""
        self.size += len(chunk)
        before, self._held = self.counts, self._held + chunk
        if self._is_document is None and (start := self._held.lstrip()[:1]):
            self._is_document = start in b"{["  # some servers send no Content-Type
        if not self._is_document and b"\n" in chunk:
            *lines, self._held = self._held.split(b"\n")
            for line in lines:
                self._read(line)
        if len(self._held) > self._limit:
            self._held = _STRING.sub(_shortened, self._held)
            self._held = self._held if len(self._held) < _MOST else b""
            self._limit = max(_HELD, 2 * len(self._held))
        return self.counts is not before

    def end(self) -> None:
        self._read(self._held)
        self.final = bool(self.counts) and (self.final or self._wire != "anthropic" or bool(self._is_document))

    def _read(self, data: bytes) -> None:
        if b'"usage' not in data:
            return
        with suppress(ValueError, RecursionError):
            said: Any = msgspec.json.decode(data.removeprefix(b"data:").decode(errors="replace"))
            for event in said if isinstance(said, list) else [said]:
                inner = at(event, "message") or at(event, "response") or event
                self.model = text_at(inner, "model") or text_at(inner, "modelVersion") or self.model
                counts = at(inner, "usage") or at(inner, "usageMetadata") or at(inner, "x_groq", "usage")
                self._note_extras(inner, counts)
                if isinstance(counts, dict):
                    # Counts only grow. A gateway may end a stream with 0 for those that it stated at the start.
                    self.counts = self.counts | {
                        name: it for name, it in counts.items() if it or (it == 0 and name not in self.counts)
                    }
                    self.final = (
                        b'"finishReason"' in data if self._wire == "gemini" else at(event, "type") != "message_start"
                    )

    def _note_extras(self, reply: object, counts: object) -> None:
        for name in ("service_tier", "speed"):
            if value := text_at(counts, name) or text_at(reply, name):
                self.tier[name] = value
        searches = sum(item.get("type") == "web_search_call" for item in objects_at(reply, "output"))
        for candidate in objects_at(reply, "candidates"):
            queries = at(candidate, "groundingMetadata", "webSearchQueries")
            searches += len(queries) if isinstance(queries, list) else 0
        self.searches = max(self.searches, searches)


def _shortened(string: re.Match[bytes]) -> bytes:
    return string[0] if len(string[0]) <= _SHORT else b'"' + (string["closed"] or string["escape"] or b"")


class UsageFilter:
    """Takes the event that holds only the usage out of a chat stream, for an agent that did not ask for it."""

    def __init__(self) -> None:
        self.held = b""

    def feed(self, chunk: bytes) -> bytes:
        *lines, self.held = (self.held + chunk).split(b"\n")
        return b"".join(line + b"\n" for line in lines if not _USAGE_ALONE.match(line))
