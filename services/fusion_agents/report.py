"""What an agent says of its own work. The valid parts are kept, and the rest is named."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fusion_contracts import limits
from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.text import clip, counted, one_line, printable
from fusion_contracts.usage import Usage
from fusion_runtime.system.files import Unreadable, read_file

REPORT_BYTES = 4 * limits.MIB
DISPOSITIONS = 2 * limits.GRAFTS

_PROBLEMS = 3
_GRAFT_ID_CHARS = 40
_REASONS_CHARS = 24_000  # of all dispositions together, since a result is one small message
_MESSAGE_CHARS = 256_000
_TRIES = 8
_OPENING = re.compile(r"^[ *`]*FUSION_REPORT[*:`\s]*(?:json\s*)?(\{)", re.MULTILINE)


class Filed(Struct):
    """A report as it was read. Its texts are whole, so that a secret in them can still be found."""

    text: str = ""
    dispositions: list[Disposition] = []
    declined: str | None = None
    usage: Usage | None = None
    problems: list[str] = []

    @property
    def texts(self) -> list[str]:
        said = (text for item in self.dispositions for text in (item.graft, item.reason))
        return [self.text, self.declined or "", *said]

    def clipped_dispositions(self) -> list[Disposition]:
        share = min(limits.QUOTE_CHARS, _REASONS_CHARS // max(1, len(self.dispositions)))
        return [
            Disposition(clip(one_line(item.graft), _GRAFT_ID_CHARS), item.status, clip(printable(item.reason), share))
            for item in self.dispositions
        ]

    def note(self) -> str:
        more = len(self.problems) - _PROBLEMS
        listed = [*self.problems[:_PROBLEMS], *([f"and {counted(more, 'more problem')}"] if more > 0 else [])]
        return f"in its report: {'; '.join(listed)}" if listed else ""


def read_report(path: Path, last_message: str = "") -> Filed:
    """The file `FUSION_REPORT` or, failing that, the JSON after a line `FUSION_REPORT:` in the agent's last message."""
    try:
        data = read_file(path, REPORT_BYTES)
    except Unreadable as error:
        return Filed(problems=[f"the file {error}"])
    if data.strip():
        return _parse(data.decode("utf-8-sig", errors="replace"))
    tail = last_message[-_MESSAGE_CHARS:]
    for opening in reversed([*_OPENING.finditer(tail)][-_TRIES:]):
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(tail, opening.start(1))
            return _parse(tail[opening.start(1) : end])
    return Filed()


def closing_words(last_message: str) -> str:
    """The message without its report. A long one keeps both ends, since what was left undone tends to come last."""
    words = printable(_OPENING.split(last_message, maxsplit=1)[0].strip())
    if len(words) <= limits.QUOTE_CHARS:
        return words
    third = limits.QUOTE_CHARS // 3
    return f"{words[:third]} … {words[3 - 2 * third :]}"


def _parse(text: str) -> Filed:
    filed = Filed(text)
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        filed.problems.append(f"it is not a JSON object ({error})")
        return filed
    declined = fields.get("declined")
    if declined is True:
        filed.declined = "it gave no reason"
    elif declined is not False:
        filed.declined = (_field(filed, "declined", declined, str) or "").strip() or None
    filed.usage = _field(filed, "usage", fields.get("usage"), Usage)
    listed = _field(filed, "dispositions", fields.get("dispositions"), list) or []
    if len(listed) > DISPOSITIONS:
        filed.problems.append(f"only the first {DISPOSITIONS} of {len(listed)} dispositions were read")
    for index, item in enumerate(listed[:DISPOSITIONS]):
        given = {name: value for name, value in item.items() if value is not None} if isinstance(item, dict) else item
        if disposition := _field(filed, f"dispositions[{index}]", given, Disposition):
            filed.dispositions.append(disposition)
    return filed


def _field(filed: Filed, name: str, value: object, kind: type) -> Any:
    try:
        return None if value is None else msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        filed.problems.append(f"`{name}` was left out ({error})")
        return None
