"""A fresh checkout with a private home: where `setup`, checks and agents run."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.artifacts.trees import Snapshot
from fusion_contracts.settings.gate import Network, refusal
from fusion_runtime import telemetry
from fusion_runtime.system.caches import name_for
from fusion_runtime.system.files import remove_tree
from fusion_runtime.worker.context import JobContext
from fusion_runtime.worker.sandbox import Command, Exits, Outcome
from fusion_workspace.git.workspace import Workspace
from fusion_workspace.project.private import PrivateFiles
from fusion_workspace.project.reach import BaseHosts
from fusion_workspace.project.services import Services
from fusion_workspace.project.setup import Downloads, project_command, redact
from fusion_workspace.sandbox.network.hosts import is_vacant, named_in, unlisted_local


class Workdir:
    def __init__(
        self, context: JobContext, contract: Contract, workspace: Workspace, snapshot: Snapshot | None
    ) -> None:
        self.context, self.contract, self.workspace, self.snapshot = context, contract, workspace, snapshot
        self.folder = Path(tempfile.mkdtemp(prefix="work-", dir=context.scratch)).resolve()
        self.checkout, self.home = self.folder / "checkout", self.folder / "home"
        with telemetry.span("checkout"):
            workspace.checkout(self.checkout, snapshot)
        gate = contract.gate
        self.private = PrivateFiles(context, gate, workspace)
        self.private.lay_in(self.checkout)
        self.services = Services(context, gate.services, self.checkout)
        # Runs share what the base's `setup` reached and fetched only if all that bears on it is the same.
        settings = gate.setup, gate.dir, gate.env, gate.read, gate.hosts
        name = name_for(contract.base, settings, self.private.archive, context.sandbox.isolation)
        self._base_hosts, self._downloads = BaseHosts(context.cache, name), Downloads(context.cache, name)

    def run_setup(self) -> Outcome | None:
        """Run `setup`, if any. Its redacted log is in `stdout`."""
        context, gate = self.context, self.contract.gate
        if not gate.setup:
            return None
        env = {name: context.environ[name] for name in gate.env if name in context.environ}
        on_base = self.snapshot is None  # so no entry's code is in play
        exits = None
        if gate.network == "closed" and on_base:
            # A registry that the person has named may be on a private network.
            named = named_in([gate.setup, *env.values(), *self.private.settings()])
            # A vacant port is for a server of the job's own, which could not listen on one that leads out.
            exits = Exits([*gate.hosts, *(each for each in named if not is_vacant(each))], public=True)
        elif gate.network == "closed":
            exits = Exits(self.hosts())
        # With warm caches, the base would not show which hosts an entry's new dependency needs.
        if not on_base or gate.network != "closed" or self._base_hosts.known:
            self._downloads.copy_to(self.home)  # only now, since `hosts` may have run the base's `setup`
        command = self.command(gate.setup, gate.setup_timeout, "loopback" if exits else "host", env)
        with telemetry.span("setup"), self.private.at_home(self.home):
            outcome = context.sandbox.run(replace(command, cut_off=context.finish, exits=exits), context.stop)
        if on_base and outcome.exit_code == 0:
            self._downloads.seed_from(self.home)
            if exits:
                self._base_hosts.add([*exits.reached, *exits.hosts])
        log = outcome.stdout
        if exits and exits.refused:
            context.refused.update(exits.refused)
            log += f"\nerror: {refusal(exits.refused, gate.hosts, 'gate')}\n".encode() if outcome.exit_code else b""
        elif exits and outcome.exit_code and context.sandbox.isolation != "degraded":
            log += _advice_on_loopback(log, exits, gate.hosts)
        return replace(outcome, stdout=redact(log, gate, context.environ))

    def hosts(self) -> list[str]:
        """The servers that an entry's `setup` and an agent may reach."""
        gate = self.contract.gate
        closed = gate.network == "closed" and self.context.sandbox.isolation != "degraded"
        if gate.setup and closed and not self._base_hosts.known:
            base = Workdir(self.context, self.contract, self.workspace, None)
            base.run_setup()
            remove_tree(base.folder)
        return [*gate.hosts, *self._base_hosts.read()]

    def command(self, line: str, timeout: float, network: Network, env: Mapping[str, str]) -> Command:
        return project_command(self.contract.gate, line, self.checkout, self.home, timeout, network, env)


def _advice_on_loopback(log: bytes, exits: Exits, listed: Sequence[str]) -> bytes:
    """What to add to a failed `setup`'s log, if that names a server of this machine."""
    named = unlisted_local(log.decode(errors="replace"), exits)
    if not named:
        return b""
    why = f"If `setup` does not itself start {', '.join(named)}, the closed network keeps it from there"
    return f"\nerror: {why}. To allow that, write `hosts = {json.dumps([*listed, *named])}` under [gate]\n".encode()
