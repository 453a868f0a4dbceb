"""One fresh checkout with a private home, in which `setup` and then commands run."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.errors import Broken
from fusion_contracts.messages.jobs import CrossExamine, GateEntry, RunProbes
from fusion_contracts.settings.gate import Check
from fusion_gate import files
from fusion_gate.base_tests.split import Restoration
from fusion_gate.files import File
from fusion_gate.patterns import matcher
from fusion_gate.running.logs import Logs
from fusion_runtime.system.files import Fingerprint, fingerprint, remove_tree
from fusion_runtime.system.locks import locked
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Outcome
from fusion_workspace.git.errors import GitFailed
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.reusing import copies
from fusion_workspace.project.reusing.reads import mark_unread, was_read
from fusion_workspace.project.reusing.reuse import Reuse
from fusion_workspace.project.workdir import Workdir


class Obstructed(Exception):
    """The error for a checkout whose code has made it impossible to put the tests in place."""


class Checkout:
    def __init__(self, workdir: Workdir, run: str, *, cold: bool) -> None:
        context, contract = workdir.context, workdir.contract
        self.workdir, self._context, self._workspace = workdir, context, workdir.workspace
        self.reuse = Reuse(workdir, run, cold=cold, handing_over=True)
        self.checkout, self.dir = workdir.checkout, contract.gate.dir
        self.logs = Logs(workdir)
        self._laid: dict[str, File | None] = {}
        self._pinned: dict[str, Fingerprint] = {}
        self.is_test_path = matcher(contract.gate.tests)
        self.spoiled = False  # whether a borrowed test has left a lasting mark
        self.crowded = False  # whether another job's command ran beside the last check

    def reverse(self, restoration: Restoration) -> None:
        """Give the checkout the base's tests, and keep them so from one command to the next."""
        self._workspace.restore(self.checkout, restoration.restored)
        self._pin([*restoration.restored, *restoration.locked])
        self.lay(restoration.rewritten)

    def lay(self, overlay: Mapping[str, File | None]) -> None:
        try:
            for path, file in overlay.items():
                files.put(self.checkout, path, file)
        except (PermissionError, RecursionError) as error:
            raise Obstructed from error
        self._laid |= overlay
        self._pin(overlay)

    def set_up(self) -> Outcome | None:
        """Run `setup` or copy what it made, and return its outcome if it failed."""
        context = self._context
        with ExitStack() as room:
            if self.workdir.contract.gate.setup and context.sandbox.isolation != "bubblewrap":
                room.enter_context(turn(context))  # it runs an entry's code, on the loopback that checks use
            outcome = self.reuse.set_up()
        self._require_folder()
        return outcome if outcome and outcome.exit_code != 0 else None

    def mend(self) -> None:
        """Undo what the entry's code did to the tests during `setup` or an earlier check."""
        moved = [path for path, known in self._pinned.items() if fingerprint(f"{self.checkout}/{path}") != known]
        try:
            self._workspace.restore(self.checkout, [path for path in moved if path not in self._laid])
        except (PermissionError, RecursionError, GitFailed) as error:
            if isinstance(error, GitFailed) and "Permission denied" not in str(error):
                raise
            raise Obstructed from error
        self._pin(moved)
        self.lay({path: self._laid[path] for path in moved if path in self._laid})

    @contextmanager
    def borrowing(self, overlay: Mapping[str, File | None]) -> Iterator[None]:
        """Lay these files for a while, then put all back. If what ran meanwhile changed more, it is `spoiled`."""
        own = {path: files.get(self.checkout, path) for path in overlay}
        before, laid, pinned = copies.stamps(self.workdir.folder), dict(self._laid), dict(self._pinned)
        self.spoiled = True
        self.lay(overlay)
        yield
        with suppress(OSError, RecursionError, Obstructed):
            self.lay(own)
            self._laid, self._pinned = laid, pinned
            self._pin(own.keys() & pinned.keys())
            new, changed = copies.differences(self.workdir.folder, before)
            for path in new:
                remove_tree(self.workdir.folder / path)
            self.spoiled = not {f"checkout/{path}" for path, file in own.items() if file}.issuperset(changed)

    def run(self, check: Check) -> Outcome:
        # CI keeps runners from watching files, asking questions and writing snapshots that are missing.
        environ = self._context.environ
        env = {"CI": "true", **check.vars, **{name: environ[name] for name in check.env if name in environ}}
        command = self.workdir.command(check.run, check.timeout, check.network, env)
        with turn(self._context, exclusive=check.exclusive) as had_company:
            outcome = self.workdir.services.run(command)
            self.crowded = had_company()
        self._require_folder()
        return outcome

    def watch(self, paths: Iterable[str]) -> Callable[[], set[str]]:
        """A way to ask later which of these files nothing has read since. None, where reads leave no trace."""
        probe = self.checkout.parent / "probe"
        probe.write_bytes(b"x")
        mark_unread(probe)
        probe.read_bytes()
        watched = []
        for path in paths if was_read(probe) else ():
            if (file := files.get(self.checkout, path, 0)) and not file.link:
                mark_unread(self.checkout / path)
                watched.append(path)
        return lambda: {path for path in watched if not was_read(self.checkout / path)}

    def _require_folder(self) -> None:
        if not self.checkout.parent.is_dir():  # which no sandboxed command can remove
            raise Broken("the gate's work folder vanished while a command ran in it")

    def _pin(self, paths: Iterable[str]) -> None:
        self._pinned |= {path: fingerprint(f"{self.checkout}/{path}") for path in paths}


class Checkouts:
    """A job's checkouts. It holds one at a time, and the last goes with its folder, after its result is filed."""

    def __init__(self, job: GateEntry | CrossExamine | RunProbes, context: JobContext, *, cold: bool = False) -> None:
        self.context, self.contract = context, context.contract(job.ticket)
        self.workspace = Workspace(context.store, context.cache, job.base, context.scratch)
        self._run, self.cold = job.ticket.run, cold
        self.last: Checkout | None = None

    def fresh(self, snapshot: Snapshot | None) -> Checkout:
        if self.last:
            self.last.reuse.hand_over()
        for earlier in list(self.context.scratch.glob("work-*")):
            with suppress(OSError, RecursionError):
                remove_tree(earlier)
        self.last = Checkout(Workdir(self.context, self.contract, self.workspace, snapshot), self._run, cold=self.cold)
        return self.last

    def close(self) -> None:
        if self.last:
            self.last.reuse.give_back()


@contextmanager
def turn(context: JobContext, *, exclusive: bool = False) -> Iterator[Callable[[], bool]]:
    """The lock that lets a check run alone on its machine. It yields a way to ask whether another has run beside it."""
    path, latest, mark = context.cache / "checks.lock", context.cache / "checks-latest", secrets.token_bytes(8)
    with ExitStack() as room:
        # Whoever waits for the room holds the door, so a stream of ordinary checks cannot starve an exclusive one.
        with locked(context.cache / "checks-door.lock", stop=context.stop):
            empty = exclusive
            with suppress(BlockingIOError), locked(path, patience=0):
                empty = True
            room.enter_context(locked(path, shared=not exclusive, stop=context.stop))
            latest.write_bytes(mark)
        yield lambda: not empty or latest.read_bytes() != mark
