"""Other people's text, made safe to store and to print."""

import re

from fusion_contracts import limits

# Control codes but tab and newline, the marks that reorder text, and what is left of bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with everything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def clip(text: str, size: int = limits.QUOTE_CHARS) -> str:
    return text if len(text) <= size else text[: size - 1] + "…"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"
