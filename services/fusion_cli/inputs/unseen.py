"""The parts of an issue's Markdown that its page does not show."""

import re
import unicodedata

# Code comes first, because a comment inside it is shown.
_CODE_OR_COMMENT = re.compile(
    r"(?P<code>^(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?^(?P=fence)|(?<![\\`])`[^`\n]+`(?!`))|<!--.*?-->|^ {0,3}<!--.*",
    re.DOTALL | re.MULTILINE,
)
_BLANK = re.compile("[\u115f\u1160\u3164\uffa0\U000e0000-\U000e0fff]")
_JOINERS = re.compile("(?<![^\x00-\x7f])[\u200c\u200d]+|(?<=[\u200c\u200d])[\u200c\u200d]+")


def visible(text: str) -> str:
    """The text without HTML comments and invisible letters. A joiner that shapes a script or an emoji stays."""
    text = _CODE_OR_COMMENT.sub(lambda found: found["code"] or "", text)
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf" or letter in "\u200c\u200d")
    return _JOINERS.sub("", _BLANK.sub("", text))
