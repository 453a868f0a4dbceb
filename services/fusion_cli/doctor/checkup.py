"""The order of `fusion doctor`'s checks. One that cannot be made for want of an earlier one is left out."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from fusion_agents.program.preset import CannotStart
from fusion_cli.doctor import diagnoses
from fusion_cli.doctor.causes import Causes
from fusion_cli.doctor.diagnoses import Diagnosis
from fusion_cli.doctor.probes import Probes
from fusion_cli.local.embedded import sandbox_for
from fusion_cli.repository.private import pack_private, settings_warnings
from fusion_cli.repository.repository import Repository
from fusion_contracts.api.requests import Origin
from fusion_contracts.errors import FusionError
from fusion_contracts.settings.config import Config
from fusion_lead.config import default_config, read_config
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.system.files import fusion_home
from fusion_runtime.worker.context import Scratch
from fusion_runtime.worker.sandbox import Sandbox
from fusion_workspace.project.reusing import reuse

Row = tuple[str, Diagnosis]
_Check = Callable[[], Iterable[Diagnosis]]

_AT_ONCE = 4


def check_up(folder: Path, config_file: Path | None, *, offline: bool) -> Generator[Row, None, None]:
    repository = sandbox = config = None
    try:
        repository = Repository.open(folder)
        yield "git", Diagnosis("ok", f"{repository.git.line('version')}; runs start from {repository.head[:12]}")
    except FusionError as error:
        yield "git", Diagnosis("FAIL", str(error))
    try:
        sandbox = sandbox_for(Origin(str(repository.root) if repository else None))
        yield "sandbox", diagnoses.of_sandbox(sandbox)
    except (FusionError, OSError) as error:
        yield "sandbox", Diagnosis("FAIL", str(error))
    try:
        config = read_config(config_file or default_config(repository.root if repository else folder))
        yield "config", diagnoses.of_seats(config.tournament)
    except FusionError as error:
        yield "config", Diagnosis("FAIL", str(error))
    if config and repository and sandbox:
        yield from _probe(config, repository, sandbox, offline=offline)
    elif config:
        yield from _all(_players(config, None))


def _probe(config: Config, repository: Repository, sandbox: Sandbox, *, offline: bool) -> Iterator[Row]:
    home = fusion_home()
    base, packs = repository.pack_base(home / "cache", config.gate.history)
    if unset := [name for name in config.gate.env if name not in os.environ]:
        yield "gate", Diagnosis("warn", f"`env` names {', '.join(unset)}, not set here. Export it if `setup` needs it.")
    scratch = Scratch(home / "work")
    try:
        try:
            private, archive = pack_private(config.gate, repository, scratch.path)
        except FusionError as error:
            yield "gate", Diagnosis("FAIL", str(error))
            return
        yield from (("git", Diagnosis("warn", warning)) for warning in repository.warnings)
        yield from (("config", Diagnosis("warn", warning)) for warning in settings_warnings(config))
        base, store = replace(base, private=private), FolderStore(scratch.path / "store")
        for pack in (packs | archive).values():
            store.put_file("trees", pack)
        probes = Probes(config, base, store, sandbox, home / "cache", scratch.path)
        causes = Causes(repository, config.gate)
        checks = _players(config, None if offline else probes)
        checks["gate"] = lambda: diagnoses.of_gate(probes.gate(), causes)
        yield from _all(checks, probes.stop.set)
    finally:
        reuse.forget(home / "cache", scratch.path.name)
        scratch.remove()


def _players(config: Config, live: Probes | None) -> dict[str, _Check]:
    agents = {f"agent {name}": partial(diagnoses.of_agent, agent, live) for name, agent in config.agents.items()}
    judges = {f"judge {name}": partial(diagnoses.of_judge, judge, live) for name, judge in config.judges.items()}
    return {**agents, **judges}


def _all(checks: dict[str, _Check], stop: Callable[[], None] = lambda: None) -> Iterator[Row]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for subject, found in zip(checks, pool.map(_safely, checks.values()), strict=True):
                yield from ((subject, diagnosis) for diagnosis in found)
        finally:
            stop()  # after Ctrl-C, this ends the probes' processes


def _safely(check: _Check) -> list[Diagnosis]:
    found: list[Diagnosis] = []
    try:
        for diagnosis in check():
            found.append(diagnosis)
    except (CannotStart, FusionError, OSError) as error:
        found.append(Diagnosis("FAIL", str(error)))
    return found
