"""What a backtest has found, paid for and scored, as files, so that the same command goes on where it stopped."""

import secrets
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from fusion_cli.runs.planning.shares import spent_by
from fusion_contracts.api.views import RunView
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.errors import BadInput
from fusion_contracts.names import digest_of
from fusion_contracts.settings.config import Budget
from fusion_contracts.usage import Usage
from fusion_runtime.system.files import replacing

T = TypeVar("T")


def _new_key() -> str:
    return secrets.token_hex(16)


class Drafting(Struct):
    """A commit's drafts."""

    key: str = field(default_factory=_new_key)  # the start of each one's idempotency key
    usages: list[Usage] = []
    refusals: list[str] = []  # what was wrong with each answer that made no task
    task: Task | None = None


class Playing(Struct):
    """A task's run, under one config."""

    key: str = field(default_factory=_new_key)
    budget: Budget | None = None  # set before it is submitted, since the key finds only the same request
    run: str | None = None
    view: RunView | None = None  # once it has ended
    solved: dict[str, bool] = {}  # by the tree of each entry that has been scored
    lost: list[Usage] = []  # by earlier runs, in which no agent got to work

    def usages(self) -> list[Usage]:
        return self.lost + spent_by(self.view) if self.view else self.lost


class Records(Struct, frozen=True):
    """A folder with one file for each commit."""

    folder: Path

    def read(self, commit: str, kind: type[T]) -> T | None:
        path = self.folder / f"{commit}.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=kind)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise BadInput(f"{path} cannot be read ({error}). Remove it, and that step is done again.") from error

    def write(self, commit: str, record: Struct) -> None:
        with replacing(self.folder / f"{commit}.json") as file:
            file.write(msgspec.json.encode(record))


def name_of(*settings: object) -> str:
    """A folder's name for the records that hold under these settings."""
    return digest_of(msgspec.json.encode(settings, order="deterministic")).removeprefix("sha256:")[:16]
