"""Readers for the values of flags that several commands share."""

import argparse
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec

from fusion_contracts.names import Role, Token

T = TypeVar("T")

SLOTS: dict[Role, int] = {"candidate-runner": 4, "gate": 4, "judge": 8, "integrator": 4}


def whole(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return read


port = whole(0, 65535)
slots = whole(1, 1024)
lease = whole(2, 3600)


def pool(text: str) -> str:
    """The name of a pool or a project."""
    try:
        msgspec.convert(text, Token)
    except (msgspec.ValidationError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{text!r} cannot be a name: use up to 63 letters, digits, - and _") from None
    return text


def for_role(roles: Sequence[str], value: Callable[[str], T]) -> Callable[[str], tuple[str, T]]:
    """Reads `ROLE=VALUE`."""

    def read(text: str) -> tuple[str, T]:
        role, equals, rest = text.partition("=")
        if not equals or role not in roles:
            raise argparse.ArgumentTypeError(f"{text!r} must begin with ROLE=, where ROLE is one of {', '.join(roles)}")
        return role, value(rest)

    return read
