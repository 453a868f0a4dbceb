"""What a project's commands run with: their folder, their PATH, and the downloads of an earlier `setup`."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from fusion_contracts.settings.gate import GateSettings, Network
from fusion_runtime.system import caches
from fusion_runtime.system.files import is_real_folder, remove_tree
from fusion_runtime.worker.sandbox import Command
from fusion_workspace.git.cache import held
from fusion_workspace.sandbox.machine.host import PROXY_VARIABLES

_SHORTEST_SECRET = 4  # to mask every "1" or "yes" would only garble a log
_URL_LOGIN = re.compile(r"://([^/@\s:]*)(?::([^/@\s]*))?@")
_CACHES = """
    .cache .npm/_cacache .yarn/berry/cache .local/share/pnpm/store .bun/install/cache .cargo/registry .cargo/git
    go/pkg/mod .m2/repository .gradle/caches/modules-2 .nuget/packages Library/Caches .corepack/v1
""".split()  # noqa: SIM905
_PROGRAMS = (".venv/bin", "node_modules/.bin")
# Otherwise these name an environment after the checkout's path, and a copy would not find its own.
_IN_PROJECT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}


def project_path(checkout: Path, dir: str) -> list[Path]:
    """Where `setup` puts the project's own programs. A workspace has them above its packages."""
    return [checkout / folder / name for folder in (Path(dir), *Path(dir).parents) for name in _PROGRAMS]


def project_command(
    gate: GateSettings, line: str, checkout: Path, home: Path, timeout: float, network: Network, env: Mapping[str, str]
) -> Command:
    """A shell line of the gate's settings, under the gate's limits."""
    there = not gate.dir or is_real_folder(checkout.resolve() / gate.dir)  # an entry may remove it, or make it a link
    return Command(
        argv=["/bin/sh", "-c", line if there else "echo 'The folder that gate.dir names is not there.'; exit 1"],
        cwd=checkout / gate.dir if there else checkout,
        write=[checkout],
        home=home,
        timeout=timeout,
        network=network,
        env={**_IN_PROJECT, **env} if gate.setup_inputs else env,
        path=project_path(checkout, gate.dir),
        read=[Path(path) for path in gate.read],
        merge_output=True,
        memory_mb=gate.memory_mb,
        disk_mb=gate.disk_mb,
        processes=gate.processes,
        rootless=bool(gate.services),
    )


def redact(log: bytes, gate: GateSettings, environ: Mapping[str, str]) -> bytes:
    """The log without the values of `gate.env`, or a password that is part of one or of a proxy's address."""
    secrets: dict[str, str] = {}
    for name in (*gate.env, *PROXY_VARIABLES):
        value = environ.get(name, "")
        logins = [password or user for user, password in _URL_LOGIN.findall(value)]
        whole = [value, *value.splitlines()] if name in gate.env else []
        secrets |= dict.fromkeys([*whole, *logins, *map(unquote, logins)], name)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret.strip()) >= _SHORTEST_SECRET and secret not in ("true", "false"):
            log = log.replace(os.fsencode(secret), f"[redacted {secrets[secret]}]".encode())
    return log


class Downloads:
    """Package managers' caches. The base's `setup` fills one, and every later `setup` gets a copy of its own."""

    def __init__(self, cache: Path, name: str) -> None:
        self._seed = cache / "downloads" / f"v1-{name}"

    def copy_to(self, home: Path) -> None:
        """Give a home the caches. They are copies and not links, so that what an entry does to them stays its own."""
        with contextlib.suppress(OSError):
            _hold = caches.Hold(self._seed)
            _copy(self._seed, home)

    def seed_from(self, home: Path) -> None:
        if _caches_in(home):
            with contextlib.suppress(OSError):
                held(self._seed, lambda draft: _copy(home, draft))


def _caches_in(home: Path) -> list[str]:
    """The caches that are real folders. Through a link, `setup` could have us copy what it may not read."""
    real = home.resolve()
    return [name for name in _CACHES if is_real_folder(real / name)]


def _copy(source: Path, target: Path) -> None:
    for name in _caches_in(source):
        if not os.path.lexists(target / name):
            try:
                shutil.copytree(source / name, target / name, symlinks=True)
            except OSError:
                remove_tree(target / name)  # half a cache is worse than none
                raise
