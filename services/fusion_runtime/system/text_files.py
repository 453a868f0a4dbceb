"""Text files, however an editor saved them."""

from pathlib import Path
from typing import BinaryIO

from fusion_contracts import limits
from fusion_contracts.errors import BadInput
from fusion_contracts.text import decoded, plain_newlines

_WIDEST = 4  # bytes in UTF-32 for one in UTF-8


def read_text(path: Path, *, missing: str, limit: int = limits.MIB) -> str:
    """The file's text with plain newlines. `missing` is the advice for when it does not exist."""
    try:
        with path.open("rb") as file:
            return text_of(file, path, limit)
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file. {missing}") from None
    except IsADirectoryError:
        raise BadInput(f"{path}: this is a folder. Name a file.") from None
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from None


def text_of(file: BinaryIO, path: Path | str, limit: int = limits.MIB) -> str:
    data = file.read(_WIDEST * (limit + 1) + 1)
    if len(data) > _WIDEST * (limit + 1) or len((text := _decoded(data, path)).encode()) > limit:
        raise BadInput(f"{path}: the file is larger than the limit of {limit / limits.MIB:g} MiB. Shorten it.")
    return text


def _decoded(data: bytes, path: Path | str) -> str:
    try:
        text = plain_newlines(decoded(data)).lstrip("\ufeff").rstrip("\x1a")  # DOS tools end a file with Ctrl-Z
    except ValueError as error:
        raise BadInput(f"{path}, {error}. Save the file as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{path}, line {line}: there is a NUL byte, so this is not plain text. Save the file as UTF-8.")
    return text


def expand_home(path: str) -> Path:
    """`~/x` as a shell reads it. Any other name that starts with a tilde is taken as written."""
    return Path(path).expanduser() if path == "~" or path.startswith("~/") else Path(path)
