"""Setting up once: a workdir starts from a copy of what `setup`, and the base's checks, left in another.

Only the base's own code ever runs in a workdir that the whole run copies from. What an entry's `setup` makes stays
within that one job. A gate's copy that nothing has changed goes on to its next workdir, since moving is quicker.
"""

import logging
import os
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fusion_runtime.system import caches
from fusion_runtime.system.files import digest_of_file, is_real_folder, remove_tree, walk
from fusion_runtime.system.locks import locked
from fusion_runtime.worker.sandbox import Outcome
from fusion_workspace.git.capturing.stamps import discarding
from fusion_workspace.git.paths import parents
from fusion_workspace.git.process import PIECE
from fusion_workspace.project.reusing import copies
from fusion_workspace.project.reusing.copies import Copy
from fusion_workspace.project.reusing.reads import Reads, Watch
from fusion_workspace.project.workdir import Workdir

log = logging.getLogger("fusion.worker")

# Only an install reads these, and each is as large as what it installs.
_DOWNLOADS = "tmp .cache/pip .cache/pypoetry/artifacts .cache/pypoetry/cache .npm/_cacache .local/share/pnpm/store"
_MAY_CALL_UV = re.compile(r"\b(uvx?|make|just|task|tox|nox|hatch|sh|bash)\b|\./")
_BUILD_CACHES = (".cache/go-build", "Library/Caches/go-build", ".cache/ccache", ".ccache", ".cache/sccache")
_IDLE_SECONDS = 6 * 3600
_SPARES, _SPARE_SECONDS = 3, 600
_NEIGHBOURS = 5


class _Held(NamedTuple):
    """What a workdir has of `setup`, as it was before anything else ran there."""

    spare: Copy  # where to hand it over
    paths: list[str]
    like: Copy | None
    stamps: copies.Stamps
    reads: Reads | None


class Reuse:
    """One workdir's use of copies. A `cold` one, as at QA, takes nothing from the base."""

    def __init__(self, workdir: Workdir, run: str, *, cold: bool = False, handing_over: bool = False) -> None:
        self._handing_over = handing_over
        self._held: _Held | None = None
        self._workdir, self._cold, self._gate = workdir, cold, workdir.contract.gate
        key = caches.name_for(
            workdir.contract, workdir.private.archive, workdir.context.sandbox.isolation, len(bytes(workdir.folder))
        )
        self._shared = workdir.context.cache / "setups" / f"{run}-{key}"
        self._changed = (
            [change.path for change in workdir.workspace.changes(workdir.snapshot)] if workdir.snapshot else []
        )

    def set_up(self) -> Outcome | None:
        """Leave the workdir as `setup` would. The outcome is that of a `setup` which had to run."""
        workdir = self._workdir
        copyable = self._gate.setup and self._gate.setup_inputs
        outcome = self._from_a_copy() if copyable else workdir.run_setup()
        built = Copy(self._shared / "built")
        if not self._cold and (outcome is None or outcome.exit_code == 0) and built.exists():
            with locked(caches.lock_of(self._shared), shared=True, stop=workdir.context.stop):
                if built.exists():  # still
                    self._lay(built, (), move=False)
        return outcome

    def keep_build_caches(self) -> None:
        """Take compilers' caches out of a workdir of the base whose checks are over."""
        workdir, kept = self._workdir, Copy(self._shared / "built")
        tops = (f"{folder}/target" for folder in parents(posixpath.join("checkout", self._gate.dir, "target")))
        paths = {f"home/{name}" for name in _BUILD_CACHES}
        paths |= {top for top in tops if (workdir.folder / top / ".rustc_info.json").exists()}
        if paths := {path for path in paths if is_real_folder(workdir.folder / path)}:
            with suppress(OSError), locked(caches.lock_of(self._shared), stop=workdir.context.stop):
                if not kept.exists():
                    _evict(self._shared.parent)
                    kept.take(workdir.folder, paths)

    def hand_over(self) -> None:
        """Keep this workdir's setup for the job's next, if nothing has changed it. That is quicker than a copy."""
        if not (held := self._held):
            return
        self._held, folder, inside = None, self._workdir.folder, tuple(f"{path}/" for path in held.paths)
        above = {parent for path in held.paths for parent in parents(path)}
        with suppress(OSError, RecursionError):
            new, changed = copies.differences(folder, held.stamps)
            if not any(path in above or f"{path}/".startswith(inside) for path in changed):
                for path in (path for path in new if f"{path}/".startswith(inside)):
                    remove_tree(folder / path)
                known = {path: stamp for path, stamp in held.stamps.items() if path.startswith(inside)}
                held.spare.take(folder, held.paths, held.like, known, held.reads)

    def give_back(self) -> None:
        """Leave this workdir's copy of the base's setup for another of the gate's jobs, if nothing has changed it."""
        held, spares = self._held, self._shared / "spares"
        # With the machine's sockets, a check could pass an open file to a process that outlives it.
        if not (held and held.like) or any(check.network == "host" for check in self._gate.named_checks().values()):
            return
        self.hand_over()
        with suppress(OSError):
            spares.mkdir(exist_ok=True)
            if held.spare.exists() and len(list(spares.iterdir())) < _SPARES:
                held.spare.folder.rename(spares / self._workdir.folder.name)

    def _claim(self, spare: Copy) -> None:
        for free in self._shared.glob("spares/*") if self._handing_over and not spare.exists() else ():
            with suppress(OSError):  # another job was quicker
                remove_tree(spare.folder)
                free.rename(spare.folder)
                return

    def _from_a_copy(self) -> Outcome | None:
        workdir, inputs = self._workdir, list(filter(discarding(self._gate.setup_inputs), self._changed))
        if not self._cold and not inputs:
            if (failure := self._set_up_base()) and not workdir.snapshot:
                return failure
            spare, kept = Copy(workdir.context.scratch / "spare"), Copy(self._shared / "setup")
            with locked(caches.lock_of(self._shared), shared=True, stop=workdir.context.stop):
                self._claim(spare)
                source = spare if spare.exists() else kept
                if kept.fits(workdir.checkout) and self._lay(source, self._originals(), spare.exists()):
                    self._hold(spare, kept.paths, kept, None)
                    return None
        # One entry is checked with the base's tests, its own and the hidden ones, which may differ in an input.
        held = [
            digest_of_file(workdir.checkout / path) if _is_real_file(workdir.checkout / path) else "" for path in inputs
        ]
        spare, outcome = Copy(workdir.context.scratch / f"spare-{caches.name_for(workdir.snapshot, held)}"), None
        paths, reads = (spare.paths, spare.reads) if spare.fits(workdir.checkout) else (None, None)
        if paths is None or not self._lay(spare, (), move=True, besides=inputs):
            outcome, paths, reads = _products(workdir)
        if paths is not None:
            self._hold(spare, paths, None, reads)
        return outcome

    def _hold(self, spare: Copy, paths: list[str], like: Copy | None, reads: Reads | None) -> None:
        known = set(paths if spare.moved else ())
        with suppress(OSError, RecursionError):
            if self._handing_over:
                stamps = copies.stamps(self._workdir.folder, into=lambda path: path not in known)
                self._held = _Held(spare, paths, like, spare.moved | stamps, reads)

    def _set_up_base(self) -> Outcome | None:
        """Make the run's copy if this machine has none. The base's checks run in a copy too, on an entry's terms."""
        workdir, kept = self._workdir, Copy(self._shared / "setup")
        if kept.exists():
            return None
        with locked(caches.lock_of(self._shared), stop=workdir.context.stop):
            if kept.exists():
                return None
            _evict(self._shared.parent)
            first = Workdir(workdir.context, workdir.contract, workdir.workspace, None)
            outcome, paths, reads = _products(first)
            try:
                if paths is not None:
                    kept.take(first.folder, paths, reads=reads)
                remove_tree(first.folder)
            except OSError as error:
                log.warning("what `setup` left cannot be kept, so it will run again: %s", error)
        if not outcome or outcome.exit_code == 0:
            return None
        return replace(outcome, stdout=outcome.stdout.replace(bytes(first.folder), bytes(workdir.folder)))

    def _lay(
        self, kept: Copy, originals: Iterable[tuple[str, bytes]], move: bool, besides: Container[str] = ()
    ) -> bool:
        workdir, made = self._workdir, kept.folder.stat().st_mtime
        spared = [f"checkout/{path}" for path in self._changed if path not in besides]
        if not kept.lay(workdir.folder, spared, originals, move=move):
            return False
        with suppress(FileNotFoundError):
            os.utime(self._shared)
        # A build tool takes a source that is older than its output to be built already.
        for path in filter(_is_real_file, (workdir.checkout / path for path in self._changed)):
            if (info := path.stat()).st_mtime <= made:
                os.utime(path, (info.st_atime, time.time()))
        return True

    def _originals(self) -> Iterator[tuple[str, bytes]]:
        """The base's version of each file that the entry changed. Neighbours stand in for a new or an empty one."""
        workspace = self._workdir.workspace
        starts = {path: start for path, start in workspace.starts(self._changed) if start}
        if unseen := [path for path in self._changed if path not in starts]:
            starts.update(workspace.starts(_neighbours(unseen, workspace.base_paths())))
        for path, start in starts.items():
            yield posixpath.basename(path), start if len(start) < PIECE else workspace.read(path) or b""


def forget(cache: Path, run: str) -> None:
    """Remove the copies of a run that has ended."""
    for folder in (cache / "setups").glob(f"{run}-*"):
        with suppress(OSError):
            remove_tree(folder)


def _neighbours(paths: Iterable[str], base: Iterable[str]) -> set[str]:
    """For each path, a few of the base's files of its type, from the nearest folder that has any."""
    alike = defaultdict(list)
    for path in base:
        alike[posixpath.dirname(path), posixpath.splitext(path)[1]].append(path)
    found: set[str] = set()
    for path in paths:
        places = ((folder, posixpath.splitext(path)[1]) for folder in reversed(["", *parents(path)]))
        found.update(next((alike[place][:_NEIGHBOURS] for place in places if place in alike), ()))
    return found


def _products(workdir: Workdir) -> tuple[Outcome | None, list[str] | None, Reads | None]:
    """Run `setup`. If it succeeds, the outermost paths that it wrote or removed, and what it read."""
    watch = Watch(workdir.checkout, [path for path, _ in walk(workdir.checkout)])
    before = copies.stamps(workdir.folder)
    watch.start()
    outcome = workdir.run_setup()
    if not outcome or outcome.exit_code != 0:
        return outcome, None, None
    gate = workdir.contract.gate
    lines = [gate.cross or "", *(check.run for check in gate.named_checks().values())]
    lines += [f"{service.run} {service.ready}" for service in gate.services.values()]
    try:
        reads = watch.reads(gate.dir)
        downloads = _DOWNLOADS.split()
        if not any(map(_MAY_CALL_UV.search, lines)):
            downloads.append(".cache/uv")
        for name in downloads:
            if is_real_folder(workdir.home / name):
                remove_tree(workdir.home / name)
        paths = set(filter(_is_product, chain(*copies.differences(workdir.folder, before))))
    except (OSError, RecursionError):  # it has made something unreadable
        return outcome, None, None
    return outcome, sorted(path for path in paths if paths.isdisjoint(parents(path))), reads


def _is_product(path: str) -> bool:
    """Git's own files name the commit. Bytecode may be of a source that an entry changes."""
    parts = path.split("/")
    return parts[1:2] != [".git"] and "__pycache__" not in parts


def _is_real_file(path: Path) -> bool:
    return os.path.realpath(path) == str(path) and path.is_file()


def _evict(setups: Path) -> None:
    """A service is not told when a run ends, so copies go by their last use."""
    with suppress(OSError):
        for folder in filter(Path.is_dir, list(setups.iterdir())):
            used = folder.stat().st_mtime
            with suppress(BlockingIOError):
                if time.time() - used > _IDLE_SECONDS:
                    caches.evict(folder)
                elif time.time() - used > _SPARE_SECONDS and (folder / "spares").exists():
                    with locked(caches.lock_of(folder), patience=0):
                        remove_tree((folder / "spares").rename(folder / "stale"))
                        os.utime(folder, (used, used))
    caches.trim(setups.parent)
