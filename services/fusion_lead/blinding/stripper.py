"""Replacing the names, ids, folders and timings in one entry's texts. No line is ever added, removed or moved."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from fusion_lead.blinding import attribution, finder
from fusion_lead.blinding.finder import Found
from fusion_lead.blinding.names import Name

STAND_IN = "redacted"
NO_CREDIT = "[attribution removed]"
_WAS_HERE = " was here"
_COMMENT = r"(?:^|\s)(?:#|//|/\*|--|<!--)|^\s*\*\s|\"\"\""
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
_ASSERTION = r"(?i)assert|expected(?! to fail| fail)|actual|received|\bwant\b|\bgot\b|^E "


class Traces:
    """What a job leaves in a text besides names: its folder and ids."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._abbreviations = {name[:size] for name in ids for size in range(_SHORTEST_ID, len(name) + 1)}
        self.prefixes = [name[:_SHORTEST_ID] for name in ids]

    def strip(self, text: str, counts: Counter[str]) -> str:
        """The text without checkouts' paths and entries' ids."""
        if "job-" in text:
            text, found = re.subn(_CHECKOUT, "/checkout", text)
            counts["checkout paths"] += found

        def replace(digits: re.Match[str]) -> str:
            if digits[0] not in self._abbreviations:
                return digits[0]
            counts["ids"] += 1
            return "0000000"

        return re.sub(r"[0-9a-f]{7,}", replace, text) if any(prefix in text for prefix in self.prefixes) else text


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


class Vocabulary:
    """A run's names, and which of them its task or its base already uses."""

    def __init__(self, names: Sequence[Name], task: str, in_base: Callable[[Collection[Name]], set[Name]]) -> None:
        self.names = names
        self._task = task
        self._in_base = in_base
        self._known: dict[Name, bool] = {}

    def familiar(self, name: Name) -> bool:
        self.look_up([name])
        return self._known[name]

    def look_up(self, names: Iterable[Name]) -> None:
        """Finds which names the task or the base uses. Searching the base is slow, so it takes many at a time."""
        if new := set(names) - self._known.keys():
            used = finder.present(new, self._task)
            used |= self._in_base(new - used) if new - used else set()
            self._known |= {name: name in used for name in new}


class Stripper:
    """Puts stand-ins for one entry's names. They are numbered only where two identifiers would become one."""

    def __init__(self, vocabulary: Vocabulary, traces: Traces, counts: Counter[str]) -> None:
        self._vocabulary = vocabulary
        self._traces = traces
        self._counts = counts
        self._numbers: dict[tuple[str, str], dict[str, int]] = {}

    def strip(self, text: str, *, prose: bool = False) -> str:
        """The text without names, credits or traces. `prose` says that it is a document, and not code."""
        text = self._traces.strip(text, self._counts)
        names = finder.candidates(self._vocabulary.names, text)
        pieces: list[str] = []
        done = 0
        credited = False
        for credit in attribution.credits(text, names, self._vocabulary.familiar):
            pieces.append(self._without_names(text[done : credit.start], names, prose, credited))
            pieces.append(NO_CREDIT if credit.whole else self._stand_in(text, credit.start, credit.end))
            self._counts["attributions"] += 1
            done, credited = credit.end, True
        return "".join(pieces) + self._without_names(text[done:], names, prose, credited)

    def _without_names(self, text: str, names: list[Name], prose: bool, credited: bool) -> str:
        """The text with stand-ins for names. After an attribution, no name is spared until the sentence ends."""
        sought = names if _WAS_HERE in text else [name for name in names if name.reach != "attribution"]
        places = [place for place in finder.find(sought, text) if _is_in_reach(text, place, prose)]
        if not places:
            return text
        self._vocabulary.look_up(place.name for place in places)
        sentence = len(re.split(r"[\n\"`;*]|'(?!s\b)|\. ", text[:200], maxsplit=1)[0]) if credited else 0
        telling = (
            place
            for place in places
            if not self._vocabulary.familiar(place.name)
            or place.end <= sentence
            or attribution.is_boast(text, place.end)
        )
        pieces: list[str] = []
        done = 0
        for start, end in finder.runs(telling, text):
            pieces += [text[done:start], self._stand_in(text, start, end)]
            self._counts["names"] += 1
            done = end
        return "".join(pieces) + text[done:]

    def _stand_in(self, text: str, start: int, end: int) -> str:
        before = re.split(r"\W", text[max(0, start - 40) : start])[-1]
        after = re.split(r"\W", text[end : end + 40])[0]
        # A name with a space in it is prose, where nothing can collide.
        number = 1
        if " " not in text[start:end]:
            rivals = self._numbers.setdefault((before.lower(), after.lower()), {})
            number = rivals.setdefault(text[start:end].lower().replace("_", "-"), len(rivals) + 1)
        word = STAND_IN + (str(number) if number > 1 else "")
        if not text[start].isupper():
            return word
        # Only the identifier around it can ask for capitals. The name's own would tell GPT from Claude.
        return word.upper() if (before + after).isupper() else word.capitalize()


def _is_in_reach(text: str, place: Found, prose: bool) -> bool:
    if place.name.reach == "attribution":
        return text.startswith(_WAS_HERE, place.end)
    if place.name.reach != "prose":
        return True
    # An everyday word counts only as a proper noun.
    if not text[place.start].isupper() or re.match(r"\w|\.\w|[(`]", text[place.end : place.end + 2]):
        return False
    before = text[max(0, place.start - 200) : place.start].rpartition("\n")[2]
    return not re.search(r"[\w.`]$", before[-1:]) and (prose or bool(re.search(_COMMENT, before)))
