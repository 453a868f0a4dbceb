"""The repository and the configuration that a command starts runs with, and where they go."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fusion_cli import client, outcome
from fusion_cli.repository.private import settings_warnings
from fusion_cli.repository.repository import Repository
from fusion_cli.submit import request
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.settings.config import Config
from fusion_lead.config import default_config, read_config
from fusion_runtime.process import flags

UNDRAFTED = Task("Draft", "", [])  # lets the rest of a request be checked before its draft is paid for


class Workplace(Struct, frozen=True):
    repository: Repository
    config: Config
    config_file: Path
    server: str | None
    project: str

    def prepare(self, task: Task, hidden: Path | None, scratch: Path, **options: Any) -> request.Prepared:
        options |= {"config_file": self.config_file, "project": self.project}
        return request.prepare(task, hidden, self.config, self.repository, scratch, **options)

    def warn(self, named: Iterable[str | Path], hidden: Iterable[Path | None], what: str = "the run") -> None:
        inputs = [self.config_file, *(Path(name) for name in named if os.path.lexists(name))]
        inputs += [path for folder in hidden if folder for path in folder.rglob("*")]
        known = {path.resolve() for path in inputs}
        if any(self.repository.root / path not in known for path in self.repository.uncommitted()):
            outcome.warn(f"uncommitted changes are left alone; {what} starts from HEAD ({self.repository.head[:12]})")
        outcome.warn(*dict.fromkeys(self.repository.warnings), *settings_warnings(self.config, self.server))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", metavar="DIR", type=Path, default=Path(), help="the git repository (default: the current one)")
    add("--config", metavar="FILE", type=Path, help="default: fusion.toml at the repository's root")
    client.add_server(parser)
    add("--project", metavar="NAME", type=flags.pool, default="default", help="the project that the work belongs to")


def of(args: argparse.Namespace, budget: float | None = None) -> Workplace:
    """`budget` is in dollars, and takes the place of the file's."""
    repository = Repository.open(args.repo)
    file = args.config or default_config(repository.root)
    absent = args.server and not args.config and not file.exists()
    config = Config() if absent else read_config(file, check_names=not args.server)
    if budget:
        config = replace(config, budget=replace(config.budget, usd=budget))
    return Workplace(repository, config, file, args.server, args.project)
