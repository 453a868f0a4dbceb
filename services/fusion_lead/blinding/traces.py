"""What a job leaves in a text besides names: its folder, ids and how long it took."""

import re
from collections import Counter
from collections.abc import Iterable

from fusion_lead.rules.state import Run

_SHORTEST_ID = 7  # as git abbreviates
_CHECKOUT = r"(?:(?<![\w./-])/[^\s\"':]{0,400}?)?\bjob-[0-9a-f]{24}\b(?:/[\w.-]{1,40})?"
_UNIT = r"(?:[nuµm]?s|secs?|seconds?|milliseconds?|mins?|minutes?)\b"
_AMOUNT = r"(?:\d{1,4}[hm] ?){0,2}\d{1,12}"
_TIMING = "|".join(
    (
        r"\b\d{4}[-/]\d\d[-/]\d\d[T _]\d\d[:_]\d\d[:_]\d\d(?:[.,_]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?",
        r"\b\d{1,2}:\d\d:\d\d(?:[.,]\d{1,9})?\b",
        rf"\b{_AMOUNT}[.,]\d{{1,9}} ?{_UNIT}",
        rf"\b{_AMOUNT} ?[nuµm]s\b",
        rf"(?:(?<=\bin )|(?<=\btook )|(?<=\()|(?<=\[)){_AMOUNT} ?{_UNIT}",
        r"(?:(?<=duration_ms: )|(?<=duration_ms )|(?<=\bTime: )|(?<=\bDuration: ))\d[\d.:]{0,20}(?: ?m?s\b)?",
    )
)
# A time in an assertion is the test's data.
_ASSERTION = r"(?i)assert|expected|actual|received|\bwant\b|\bgot\b|^E "


class Traces:
    def __init__(self, ids: Iterable[str]) -> None:
        self._ids: dict[str, list[str]] = {}
        for name in ids:
            self._ids.setdefault(name[:_SHORTEST_ID], []).append(name)

    @classmethod
    def of(cls, run: Run) -> "Traces":
        snapshots = [entry.first.snapshot for entry in run.entries.values() if entry.first.snapshot]
        return cls([*run.entries, *(name for each in snapshots for name in (each.commit, each.tree))])

    @property
    def prefixes(self) -> list[str]:
        return list(self._ids)

    def strip(self, text: str, counts: Counter[str]) -> str:
        """The text without checkouts' paths and entries' ids."""
        if "job-" in text:
            text, found = re.subn(_CHECKOUT, "/checkout", text)
            counts["checkout paths"] += found

        def replace(digits: re.Match[str]) -> str:
            if not any(name.startswith(digits[0]) for name in self._ids.get(digits[0][:_SHORTEST_ID], ())):
                return digits[0]
            counts["ids"] += 1
            return "0000000"

        return re.sub(r"[0-9a-f]{7,}", replace, text) if any(prefix in text for prefix in self._ids) else text


def without_timings(log: str, counts: Counter[str]) -> str:
    if not any(digit in log for digit in "0123456789"):
        return log
    lines = log.split("\n")
    for at, line in enumerate(lines):
        stripped, found = re.subn(_TIMING, "[time]", line)
        if found and not re.search(_ASSERTION, line):
            lines[at] = stripped
            counts["timings"] += found
    return "\n".join(lines)
