"""How a test or a check fails, in a form that two runs can be compared by. Only digests are kept."""

import hashlib
import re
from collections import Counter

_VARYING = re.compile(
    r"(<(tmp|job|home)>|/(tmp|var/folders|dev/shm)/)[^\s'\"]*"
    r"|\b0x[0-9a-f]{6,}\b|@[0-9a-f]{5,}\b|\bid='\d+'|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b\d{4}-\d\d-\d\d[T ]\d\d:[\d:.,]+|\b\d\d?:\d\d:\d\d([.,]\d+)?|\b1\d{9}(\d{3}|\.\d+)?\b"
    r"|\b\d+(\.\d+)? ?([nµum]?s|sec|seconds?)\b"
    r"|(?<=[a-z>])(:\d+)+\b|(?<=\d\.\d):\d+|\b(line|pid|port|goroutine)[ =]\d+",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\w*\d[\w.]*")
_FRAME = re.compile(r'^\s*(at |❯ |\d+: |\.\.\. \d+ ).*|^\s*File ".*", line .*(\n {4}.*)*', re.MULTILINE)  # noqa: RUF001
_SOURCE = re.compile(r"\s*(>?\s*\d*\s*[|│]|\d+\s+[-+] |[\^~\s]+$|[.FEsx]+\s*(\[.*%\])?$)")
_PLACE = re.compile(r"\w:\d|^\s*\d+:\d|\(\d+,\d+\)")
_TOTAL = re.compile(r"\b(\d+) (error|warning|problem|issue|offense|failed|failing|failure)", re.IGNORECASE)
_SUMMARY = re.compile(r"\b\d+ (passed|passing|(source )?files?|(hidden )?fix(es|able)?)\b|^No fixes available")


def of_failure(words: str) -> list[str]:
    """Digests of a failed case's words, from strict to loose: as they are, without numbers, and the first word.

    The way through the code is left out, since a right entry may change it.
    """
    lines = words.splitlines()
    if said := [line for line in lines if line.startswith("E  ")]:  # pytest marks the statement too
        lines = said + [line for line in lines if line.startswith(">")][:1]
    else:
        lines = [line for line in _FRAME.sub("", words).splitlines() if not _SOURCE.match(line)]
    exact = _VARYING.sub("*", " ".join(" ".join(lines).split()))
    forms = exact, _NUMBER.sub("*", exact), _NUMBER.sub("*", exact.removeprefix("E ").partition(" ")[0])
    return [_digest(form) for form in forms]


def steady(one: list[str], other: list[str]) -> list[str]:
    """What two failures of the same code have in common, so that a random value is not held against an entry."""
    return [mine for mine, theirs in zip(one, other, strict=False) if mine == theirs]


def is_same(base: list[str], now: list[str], *, renamed: bool) -> bool:
    """Whether a case fails as on the base. One whose name varies may have that value in its words too."""
    return set(base[-2:] if renamed else base) <= set(now)


def complaints(output: str) -> dict[str, int]:
    """How often a check says each thing, wherever in a file. Totals are counted by what they count."""
    found: Counter[str] = Counter()
    for line in output.splitlines():
        if not line.strip() or _SOURCE.match(line):
            continue
        if not _PLACE.search(line) and (_TOTAL.search(line) or _SUMMARY.search(line)):
            for count, noun in _TOTAL.findall(line):
                found[noun.lower()] += int(count[:9])
        else:
            words = re.sub(r"\b\d+(\.\d+)?\b", "*", _VARYING.sub("*", line))
            found[_digest(" ".join(words.split()))] += 1
    return dict(+found)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
