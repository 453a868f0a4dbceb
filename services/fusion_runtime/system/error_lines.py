"""The lines of a log that hold its error. Package managers end with advice, and say what went wrong further up."""

import re

from fusion_contracts.text import clip, one_line

_ERROR = re.compile(
    r"\b(error|fatal|failed|failure|panic|cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused"
    r"|unauthori[sz]ed|forbidden|caused by|because)\b|(?-i:\w(Error|Exception)\b|\bERR[!_]|^E  )|^\s*[×✖╰]",  # noqa: RUF001
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"^\W*(npm )?(warn(ing)?|notice|note|hint|help|info|deprecated|Downloading|Collecting|Compiling|raise|except)\b"
    r"|^\s*(npm (error|ERR!)\s*)?(at |File \"|[+-] \S+$)|complete log of this run|See above for|\[Help \d\]"
    r"|^\W*(npm )?(error|ERR!)\W*$|re-run Maven|For more information",
    re.IGNORECASE,
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FIRST, _LAST, _CHARS = 4, 2, 240


def is_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _ASIDE.search(line)


def error_lines(log: str) -> list[str]:
    """The first few errors and the last. If no line looks like one, the log's end."""
    lines = [line for line in _COLOURS.sub("", log).splitlines() if line.strip()]
    errors = list(dict.fromkeys(filter(is_error, lines)))
    chosen = [*errors[:_FIRST], *errors[_FIRST:][-_LAST:]] or lines[-3:]
    return [clip(one_line(line), _CHARS) for line in chosen]
