"""File names in a patch's headers."""

import os
import re

_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_LETTERS = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_DATE = re.compile(rb"(\t.*| +\d{4}-\d\d-\d\d \d\d:\d\d.*)$")
_EPOCH = re.compile(rb"\s(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)? [-+]\d{4}$")
_HEADER_BYTES = 40_000


def unquoted(name: bytes) -> str:
    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8) if len(match[1]) == 3 else _LETTERS.get(match[1][0], match[1][0])])

    inner = _QUOTED.fullmatch(name)
    return os.fsdecode(_ESCAPE.sub(unescape, inner[1]) if inner else name)


def quoted(path: str) -> str:
    escaped = re.sub(rb'[^!-~ ]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
    return f'"{escaped.decode()}"'


def marked(line: bytes) -> str | None:
    """The name on a `---` or `+++` line. None if there is no file on that side, which `diff -N` dates to 1970."""
    name = unquoted(_DATE.sub(b"", line[4:_HEADER_BYTES].rstrip(b"\n")))
    return None if name == "/dev/null" or _EPOCH.search(line) else name


def common(line: bytes) -> str | None:
    """The one path that a `diff --git` line gives twice, with whatever prefixes."""
    both = line[len("diff --git ") : _HEADER_BYTES].rstrip(b"\n")
    for space in re.finditer(b" ", both):
        old, new = unquoted(both[: space.start()]), unquoted(both[space.end() :])
        if old == new:
            return new
        if stripped(old, 1) == stripped(new, 1) != "":
            return stripped(new, 1)
    return None


def stripped(name: str, folders: int) -> str:
    return "/".join(name.split("/")[folders:])
