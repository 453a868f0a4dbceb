"""Text files, however an editor saved them."""

import codecs
from pathlib import Path

from fusion_contracts import limits
from fusion_contracts.errors import BadInput

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WIDEST = 4  # bytes in UTF-32 for one in UTF-8


def read_text(path: Path, *, missing: str, limit: int = limits.MIB) -> str:
    """The file's text with plain newlines. `missing` is the advice for when it does not exist."""
    try:
        with path.open("rb") as file:
            data = file.read(_WIDEST * (limit + 1) + 1)
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file. {missing}") from None
    except IsADirectoryError:
        raise BadInput(f"{path}: this is a folder. Name a file.") from None
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from None
    if len(data) > _WIDEST * (limit + 1) or len((text := _decoded(data, path)).encode()) > limit:
        raise BadInput(f"{path}: the file is larger than the limit of {limit / limits.MIB:g} MiB. Shorten it.")
    return text


def _decoded(data: bytes, path: Path) -> str:
    encoding = _encoding(data)
    try:
        text = _plain(data.decode(encoding))
    except UnicodeDecodeError as error:
        # Windows-1252, Shift JIS and the rest cannot be told apart with certainty, and a guess would alter criteria.
        line = _plain(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        raise BadInput(
            f"{path}, line {line}: byte 0x{data[error.start]:02X} is not {encoding.upper()} text. "
            "Save the file as UTF-8."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{path}, line {line}: there is a NUL byte, so this is not plain text. Save the file as UTF-8.")
    return text


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if abs(even - odd) > len(data) // 8:  # UTF-16 without a mark: each ASCII character has a zero on the same side
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _plain(text: str) -> str:
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS tools end a file with Ctrl-Z
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def expand_home(path: str) -> Path:
    """`~/x` as a shell reads it. Any other name that starts with a tilde is taken as written."""
    return Path(path).expanduser() if path == "~" or path.startswith("~/") else Path(path)
