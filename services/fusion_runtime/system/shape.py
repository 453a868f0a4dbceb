"""Checks parsed TOML or YAML against a struct, and words each mismatch for the person who wrote the file."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from fusion_contracts.errors import BadInput
from fusion_contracts.settings.gate import HOST_FORM
from fusion_contracts.text import clip

T = TypeVar("T")
Key = tuple[str | int, ...]

_CONTAINERS = {inspect.StructType: dict, inspect.DictType: dict, inspect.ListType: list}
_PLAIN = _CONTAINERS | {inspect.StrType: str, inspect.BoolType: bool, inspect.IntType: int, inspect.FloatType: float}
_CONSTRAINTS = ("gt", "ge", "lt", "le", "pattern", "min_length", "max_length")
_PATTERNS = ("scope", "unlock", "tests", "protected", "discard", "include", "setup_inputs", "gate_include", "gate_home")


class Misfit(BadInput):
    """A value that is wrong, with the cause and the fix. The file's reader adds the file and the line."""

    def __init__(self, key: Key, message: str) -> None:
        super().__init__(message)
        self.key = key


def convert(data: Any, kind: type[T]) -> T:
    """The data as that type. Unlike `msgspec.convert`, it refuses an unknown key at any depth."""
    root = inspect.type_info(kind)
    _check(data, root, (), root)
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise Misfit((), f"{error}.") from None


def check_patterns(table: msgspec.Struct, *key: str) -> None:
    """Refuses a broken .gitignore pattern in a task or a table of settings. It would fail only once agents are paid."""
    for name in _PATTERNS:
        for pattern in getattr(table, name, None) or ():
            from pathspec import GitIgnoreSpec

            try:
                GitIgnoreSpec.from_lines([pattern])
            except (ValueError, re.error):
                problem = f"`{dotted((*key, name))}` has the broken pattern {_shown(pattern)}."
                raise Misfit((*key, name), f"{problem} Write it as in .gitignore, with `/` after a folder.") from None


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question that names the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold().strip(), folded, n=1, cutoff=0.65)
    nearest = nearest or [name for name in folded if len(word) > 2 and name.startswith(word.casefold())]
    return f"Did you mean `{folded[nearest[0]]}`?" if nearest else ""


def _check(value: Any, kind: inspect.Type, key: Key, root: inspect.Type) -> None:
    form = next((option for option in _options(kind) if _fits(value, option)), None)
    if form is None:
        raise Misfit(key, f"`{dotted(key)}` should be {_wanted(kind)}, not {_shown(value)}.{_hint(value, kind)}")
    if isinstance(form, inspect.StructType):
        _check_table(value, form, key, root)
    elif isinstance(form, inspect.DictType):
        for name, item in value.items():
            if not any(_fits(name, option) for option in _options(form.key_type)):
                problem = f"the key `{name}` in `{dotted(key)}` should be {_wanted(form.key_type)}."
                raise Misfit((*key, name), problem + _hint(name, form.key_type))
            _check(item, form.value_type, (*key, name), root)
    elif isinstance(form, inspect.ListType):
        for index, item in enumerate(value):
            _check(item, form.item_type, (*key, index), root)


def _check_table(table: dict[str, Any], kind: inspect.StructType, key: Key, root: inspect.Type) -> None:
    fields = {field.encode_name: field for field in kind.fields}
    for name in table:
        if name not in fields:
            homes = " or ".join(f"[{dotted(home)}]" for home in _homes(name, root, ()))
            advice = did_you_mean(name, fields) or f"The keys here are {', '.join(fields)}."
            elsewhere = f" There is a key `{name}` under {homes}." if homes else ""
            raise Misfit((*key, name), f"unknown key `{dotted((*key, name))}`. {advice}{elsewhere}")
    for name, field in fields.items():
        if name in table:
            _check(table[name], field.type, (*key, name), root)
        elif field.required:
            raise Misfit(key, f"`{dotted(key)}` has no `{name}`. Add it: it is {_wanted(field.type)}.")


def _homes(name: str, kind: inspect.Type, key: Key) -> Iterator[Key]:
    """The tables that do have a key of this name. A line under the wrong heading is TOML's commonest slip."""
    for form in _options(kind):
        if isinstance(form, inspect.DictType):
            yield from _homes(name, form.value_type, (*key, "NAME"))
        for field in form.fields if isinstance(form, inspect.StructType) else ():
            if key and field.encode_name == name:
                yield key
            yield from _homes(name, field.type, (*key, field.encode_name))


def _options(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _options(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [form for part in kind.types for form in _options(part) if not isinstance(form, inspect.NoneType)]
    return [kind]


def _fits(value: Any, kind: inspect.Type) -> bool:
    """Whether msgspec takes the value, whatever its items are."""
    if isinstance(kind, inspect.LiteralType):
        return any(type(value) is type(choice) and value == choice for choice in kind.values)
    constraints = msgspec.Meta(**{name: getattr(kind, name, None) for name in _CONSTRAINTS})
    try:
        msgspec.convert(value, Annotated[_PLAIN.get(type(kind), Any), constraints])
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def _wanted(kind: inspect.Type) -> str:
    return " or ".join(map(_described, _options(kind)))


def _described(kind: inspect.Type) -> str:
    match kind:
        case inspect.StructType():
            needed = ", ".join(f"{field.encode_name} = ..." for field in kind.fields if field.required)
            return f"a table such as {{ {needed} }}" if needed else "a table"
        case inspect.DictType():
            return "a table"
        case inspect.ListType():
            return "a list" + (f" of at most {kind.max_length} items" if kind.max_length else "")
        case inspect.LiteralType():
            return "one of " + ", ".join(json.dumps(choice) for choice in kind.values)
        case inspect.StrType() if kind.pattern == HOST_FORM:
            return 'a host with no scheme or path, such as "pypi.org", "*.corp.example" or "127.0.0.1:5432"'
        case inspect.StrType() if kind.pattern:
            pattern = kind.pattern.removeprefix("^").removesuffix(r"(?!\n)").removesuffix("$")
            return f"a string of the form {pattern}"
        case inspect.StrType():
            return "a string" + (f" of at most {kind.max_length} characters" if kind.max_length else "")
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType() | inspect.FloatType():
            bounds = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            said = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if at is not None and at < 1e9)
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{noun} ({said})" if said else noun
    return "something else"


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return clip(json.dumps(value, ensure_ascii=False, default=str), 80)


def _hint(value: Any, kind: inspect.Type) -> str:
    if not isinstance(value, str):
        return ""
    match _options(kind)[0]:
        case inspect.LiteralType(values=choices):
            return f" {did_you_mean(value, map(str, choices))}".rstrip()
        case inspect.ListType():
            return f" Write {clip(json.dumps(re.findall(r'[^ ,]+', value), ensure_ascii=False), 200)}."
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            return " Write it without quotes or a unit."
    return ""
