"""The gate's `services` beside a check or an agent: their ports, their turn on a shared loopback, and their files."""

import random
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from string import Template

from msgspec.structs import replace

from fusion_contracts.errors import Broken
from fusion_contracts.settings.gate import Service
from fusion_runtime.system.files import walk
from fusion_runtime.system.locks import locked
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Command, Outcome, Sidecar, not_started
from fusion_workspace.git.paths import folders_of, is_projects_own, parents, remove_inside
from fusion_workspace.sandbox.temp import shared_folder, short_name

_PORTS = range(21000, 23000)  # below those that the kernel gives to outgoing connections
_PROBE_SECONDS = 3
_TAKEN = "another program on this machine already answers its `ready`. Stop that, or give the service a `port`"


class Services:
    """The services of one checkout."""

    def __init__(self, context: JobContext, services: Mapping[str, Service], checkout: Path) -> None:
        self._context, self._services, self._checkout = context, services, checkout
        self.made: list[str] = []  # in the checkout, as they last started
        self._changed: dict[str, int] = {}  # files that were there, with the time of that change
        self._temporary: set[str] = set()  # what they made in TMPDIR
        self._late: list[str] = []  # files that they wrote as they stopped
        self._saved: list[str] = []  # the new ones among those, such as a dump that the next start would load

    def run(self, command: Command) -> Outcome:
        """Run a command beside fresh services. With no network it could not reach them, and gets none."""
        context = self._context
        for path in [*self.made, *self._saved]:
            with suppress(OSError, RecursionError):
                remove_inside(self._checkout, path)
        for name in self._temporary:
            with suppress(OSError, RecursionError):
                remove_inside(command.home, f"tmp/{name}")
        self.made, self._changed, self._temporary = [], {}, set()
        self._late, self._saved = [], []
        if not self._services or command.network == "none":
            return context.sandbox.run(command, context.stop)
        locks = shared_folder() or context.cache
        shared = command.network == "host" or context.sandbox.isolation != "bubblewrap"
        fixed = {name: service for name, service in self._services.items() if shared and not service.port}
        with ExitStack() as held:
            if fixed:
                held.enter_context(locked(locks / "services.lock", stop=context.stop))
            names = {service.port for service in self._services.values() if service.port}
            env = self._variables({name: str(held.enter_context(_free_port(locks))) for name in names})
            for name, service in fixed.items():
                if service.ready and self._answered(replace(command, env=env), service.ready):
                    return Outcome(None, b"", b"", 0.0, command.network, unstarted=not_started(name, _TAKEN))
            before, earlier = _listing(self._checkout), _in_tmpdir(command.home)

            def note() -> None:
                self._note(before)
                self._temporary = _in_tmpdir(command.home).keys() - earlier

            sidecars = [Sidecar(name, one.run, one.ready, one.timeout, env) for name, one in self._services.items()]
            beside = replace(command, env=env | {**command.env}, sidecars=sidecars, on_ready=note)
            outcome = context.sandbox.run(beside, context.stop)
        if outcome.unstarted:
            note()
        elif stopped := outcome.sidecars_stopped:
            self._late = [path for path, at in _listing(self._checkout).items() if at >= stopped]
            self._saved = [path for path in self._late if path not in before]
            late_temporary = {name for name, at in _in_tmpdir(command.home).items() if at >= stopped}
            self._temporary |= late_temporary - earlier.keys()
        return outcome

    def written(self, tracked: Iterable[str]) -> list[str]:
        """What the services wrote as they last started and stopped. A folder that git has nothing in is all theirs."""
        now, ours = _listing(self._checkout), folders_of(tracked)
        folders = {one for path in (*self.made, *self._changed) for one in parents(path) if one not in ours}
        as_they_left = [path for path, at in self._changed.items() if now.get(path) == at]
        found = {*self.made, *folders, *self._late, *as_they_left}
        return sorted(path for path in found if found.isdisjoint(parents(path)))

    def _note(self, before: Mapping[str, int]) -> None:
        now = _listing(self._checkout)
        self.made = [path for path in now if path not in before and all(one in before for one in parents(path))]
        self._changed = {path: changed for path, changed in now.items() if before.get(path, changed) != changed}

    def _variables(self, ports: dict[str, str]) -> dict[str, str]:
        given = {name: value for service in self._services.values() for name, value in service.vars.items()}
        return {name: Template(value).safe_substitute(ports) for name, value in given.items()} | ports

    def _answered(self, command: Command, ready: str) -> bool:
        """Whether `ready` succeeds already, and only thanks to the network."""
        probe = replace(command, argv=["/bin/sh", "-c", ready], stdin=b"", timeout=_PROBE_SECONDS, finished=None)
        run, stop = self._context.sandbox.run, self._context.stop
        return run(probe, stop).exit_code == 0 and run(replace(probe, network="none"), stop).exit_code != 0


@contextmanager
def _free_port(locks: Path) -> Iterator[int]:
    """A port that nothing listens on, and that no other job is given meanwhile."""
    for port in random.sample(_PORTS, 200):
        with ExitStack() as held:
            try:
                held.enter_context(locked(locks / "service-ports" / str(port), patience=0))
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return
    raise Broken(f"no port from {_PORTS[0]} to {_PORTS[-1]} is free for a service")


def _in_tmpdir(home: Path) -> dict[str, int]:
    """When each name in it was last written. Its change time would only say when the sandbox moved it."""
    found = {}
    for temp in (home / "tmp", short_name(home / "tmp")):
        for path in temp.glob("*"):
            with suppress(OSError):
                found[path.name] = path.lstat().st_mtime_ns
    return found


def _listing(checkout: Path) -> dict[str, int]:
    """When each file last changed, and 0 for each folder. No link is followed."""
    found = {}
    for path, child in walk(checkout, is_projects_own, strict=False):
        with suppress(OSError):
            found[path] = 0 if child.is_dir(follow_symlinks=False) else child.stat(follow_symlinks=False).st_ctime_ns
    return found
