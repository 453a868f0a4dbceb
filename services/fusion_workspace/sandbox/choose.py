"""Picks the best sandbox that works on this machine."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fusion_contracts.errors import BadInput
from fusion_runtime.worker.sandbox import Sandbox
from fusion_workspace.sandbox.machine.host import Host

_FIXES = {
    "bubblewrap": "Install bubblewrap and allow it user namespaces",
    "landlock": "Use Linux 5.13 or later with `landlock` in the kernel's `lsm=` list",
}


def open_sandbox(environ: Mapping[str, str], *, hidden: Sequence[Path]) -> Sandbox:
    """The sandbox that FUSION_SANDBOX names, or else the first that works. Nothing inside can read `hidden`."""
    if not (total := environ.get("FUSION_MEMORY_MB")):
        return _best(environ, hidden)
    if not re.fullmatch(r"[1-9][0-9]{0,11}", total):
        raise BadInput(f"FUSION_MEMORY_MB is {total!r}. Set it to a whole number of megabytes, or unset it.")
    workers = environ.get("FUSION_UP_WORKERS", "1")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", workers):
        raise BadInput(f"FUSION_UP_WORKERS is {workers!r}. Unset it: it is for `fusion up` to set.")

    from fusion_workspace.sandbox.limits.memory import SharedMemory

    return SharedMemory(_best(environ, hidden), int(total), int(workers))


def _best(environ: Mapping[str, str], hidden: Sequence[Path]) -> Sandbox:
    forced = environ.get("FUSION_SANDBOX", "")
    if forced not in ("", "degraded", *_FIXES):
        raise BadInput(f"FUSION_SANDBOX is {forced!r}. Set it to bubblewrap, landlock or degraded, or unset it.")
    host = Host(environ, hidden)
    refusals = []
    for name in _FIXES:
        if forced in ("", name):
            opened = _open(name, host)
            if not isinstance(opened, str):
                return opened
            if forced:
                raise BadInput(f"FUSION_SANDBOX is {name}, but {opened}. {_FIXES[name]}, or unset FUSION_SANDBOX.")
            refusals.append(f"No {name}: {opened}.")

    from fusion_workspace.sandbox.supervised import Degraded

    return Degraded(host, refusals)


def _open(name: str, host: Host) -> Sandbox | str:
    """The sandbox, or why it does not work here."""
    if sys.platform != "linux":
        return "it needs Linux"
    if name == "bubblewrap":
        from fusion_workspace.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap.probe(host)

    from fusion_workspace.sandbox.landlock import Landlock

    return Landlock.probe(host)
