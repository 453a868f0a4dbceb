"""A fresh checkout with a private home: where `setup`, checks and agents run."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.settings.gate import Network
from fusion_runtime import telemetry
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Command, Outcome
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.private import PrivateFiles
from fusion_workspace.project.services import Services
from fusion_workspace.project.setup import Downloads, project_command, redact


class Workdir:
    def __init__(
        self, context: JobContext, contract: Contract, workspace: Workspace, snapshot: Snapshot | None
    ) -> None:
        self.context, self.contract, self.workspace, self.snapshot = context, contract, workspace, snapshot
        self.folder = Path(tempfile.mkdtemp(prefix="work-", dir=context.scratch)).resolve()
        self.checkout, self.home = self.folder / "checkout", self.folder / "home"
        with telemetry.span("checkout"):
            workspace.checkout(self.checkout, snapshot)
        self.private = PrivateFiles(context, contract.gate, workspace)
        self.private.lay_in(self.checkout)
        self.services = Services(context, contract.gate.services, self.checkout)

    def run_setup(self) -> Outcome | None:
        """Run `setup`, if any. Its redacted log is in `stdout`."""
        context, gate = self.context, self.contract.gate
        if not gate.setup:
            return None
        downloads = Downloads(context.cache, self.contract, self.private.archive)
        downloads.copy_to(self.home)
        env = {name: context.environ[name] for name in gate.env if name in context.environ}
        command = self.command(gate.setup, gate.setup_timeout, "host", env)
        with telemetry.span("setup"), self.private.at_home(self.home):
            outcome = context.sandbox.run(replace(command, cut_off=context.finish), context.stop)
        if self.snapshot is None and outcome.exit_code == 0:  # no entry's code was in play
            downloads.seed_from(self.home)
        return replace(outcome, stdout=redact(outcome.stdout, gate, context.environ))

    def command(self, line: str, timeout: float, network: Network, env: Mapping[str, str]) -> Command:
        return project_command(self.contract.gate, line, self.checkout, self.home, timeout, network, env)

    def run(self, command: Command) -> Outcome:
        """Run a check or an agent, beside the gate's services."""
        return self.services.run(command)
