"""Undoes what shells and editors do to a patch file as a whole."""

import codecs
import re

from fusion_runtime.git.errors import BadEntry

_WIDE = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_FIRST_HEADER = re.compile(rb"^(\x1b\[[0-9;]*m)*(?:diff --git |\+\+\+ ).*", re.MULTILINE)


def plain(patch: bytes, repairs: list[str]) -> bytes:
    """The patch as git would have written it. Only its headers decide that, since its files may hold anything."""
    if encoding := _wide_encoding(patch):
        name = encoding[:6].upper()
        try:
            patch = patch.decode(encoding).encode()
        except UnicodeError as error:
            raise BadEntry(f"the patch starts as {name} and is not valid {name}: {error}") from error
        repairs.append(f"read as {name}")
    elif patch.startswith(codecs.BOM_UTF8):
        patch = patch.removeprefix(codecs.BOM_UTF8)
        repairs.append("removed a byte order mark")
    if header := _FIRST_HEADER.search(patch):
        if header[1]:
            patch = _COLOUR.sub(b"", patch)
            repairs.append("removed colour codes")
        if header[0].endswith(b"\r"):
            patch = patch.replace(b"\r\n", b"\n").removesuffix(b"\r")
            repairs.append("turned CRLF line ends into LF")
    if patch.strip() and not patch.endswith(b"\n"):
        patch += b"\n"
        repairs.append("added the last line's newline")
    return patch


def _wide_encoding(patch: bytes) -> str | None:
    if marked := next((encoding for mark, encoding in _WIDE if patch.startswith(mark)), None):
        return marked
    if re.match(rb"([^\0]\0){4}", patch):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(\0[^\0]){4}", patch) else None
