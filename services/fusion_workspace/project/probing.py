"""A judge's probe, run on a copy of a workdir in which an agent is at work."""

import posixpath
import shutil
import tempfile
from pathlib import Path

from msgspec.structs import replace

from fusion_contracts.artifacts.inquiries import Probe
from fusion_contracts.settings.gate import Network
from fusion_runtime.system.files import is_folder, remove_tree
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Outcome, Sandbox
from fusion_workspace.git.paths import is_plain, make_way, remove_inside
from fusion_workspace.project.reusing import copies
from fusion_workspace.project.services import Services
from fusion_workspace.project.setup import project_command
from fusion_workspace.project.workdir import Workdir

_SECONDS = 300


class NotRun(Exception):
    """Why a probe could not be run."""


def probe_network(sandbox: Sandbox) -> Network | None:
    """A probe's network, if the sandbox can close it. Only bubblewrap has ports of its own, for the gate's services."""
    if sandbox.isolation == "degraded":
        return None
    return "loopback" if sandbox.isolation == "bubblewrap" else "none"


class ProbeCopies:
    """The copies of one workdir. Make it before the agent starts: a probe's home is the one that `setup` left."""

    def __init__(self, workdir: Workdir, context: JobContext) -> None:
        self._workdir, self._context, self._gate = workdir, context, workdir.contract.gate
        self._home = Path(tempfile.mkdtemp(prefix="probe-home-", dir=context.scratch)).resolve()
        if is_folder(workdir.home):
            self._copy(workdir.home, self._home)

    def run(self, probe: Probe) -> Outcome:
        """Raises `NotRun`, or `OSError`."""
        if not (network := probe_network(self._context.sandbox)):
            raise NotRun("this worker has no sandbox that keeps a probe from the network")
        # Its path is as long as the workdir's, so that it can take that one's place in what `setup` installed.
        folder = Path(tempfile.mkdtemp(prefix="work-", dir=self._context.scratch)).resolve()
        checkout, home = folder / "checkout", folder / "home"
        try:
            checkout.mkdir()
            if failure := self._copy(self._workdir.checkout, checkout):
                raise NotRun(f"the checkout could not be copied: {failure}")
            shutil.copytree(self._home, home, symlinks=True)
            # The probe's services start afresh, and would meet the data of those that run beside the agent.
            for path in [*self._workdir.private.copies_in(checkout), *self._workdir.services.made]:
                remove_inside(checkout, path)
            copies.relocate(folder, self._workdir.folder)
            for path, text in probe.files.items():
                _lay(checkout, posixpath.normpath(posixpath.join(self._gate.dir, path)), text)
            command = project_command(self._gate, probe.run, checkout, home, _SECONDS, network, {"CI": "true"})
            return Services(self._context, self._gate.services, checkout).run(command)
        finally:
            remove_tree(folder)

    def _copy(self, source: Path, target: Path) -> str:
        """What went wrong, if anything. It is done in a sandbox, since the agent could swap a folder for a link."""
        home = Path(tempfile.mkdtemp(prefix="copying-", dir=self._context.scratch)).resolve()
        command = project_command(self._gate, "", target, home, _SECONDS, "none", {})
        argv = ["cp", "-PRp", f"{source}/.", str(target)]
        command = replace(command, argv=argv, cwd=target, read=[source], path=(), rootless=False)
        outcome = self._context.sandbox.run(command, self._context.stop)
        remove_tree(home)
        return "" if outcome.exit_code == 0 else outcome.exceeded or outcome.stdout.decode(errors="replace")[-500:]


def _lay(checkout: Path, path: str, text: str) -> None:
    if not is_plain(path):
        raise NotRun("one of its files lies outside the checkout")
    make_way(checkout, path)
    remove_tree(checkout / path)
    (checkout / path).touch(0o755)
    (checkout / path).write_bytes(text.encode(errors="replace"))
