"""Real sandboxes for tests, and a way to see whether a process is still there."""

import os
import sys
from pathlib import Path

from fusion_workspace.sandbox.choose import open_sandbox
from support.tools import debian_tool

ISOLATING = ["bubblewrap", "landlock"]
EVERY = [*ISOLATING, "degraded"]


def environ_for(isolation, **more):
    """A service's environment, with the Python that runs the tests first on PATH."""
    folders = [Path(sys.executable).parent, *more.pop("path", []), debian_tool("bubblewrap", "bwrap").parent]
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path, "FUSION_SANDBOX": isolation, **more}


def sandbox_for(isolation, hidden=(), **more):
    return open_sandbox(environ_for(isolation, **more), hidden=hidden)


def running(marker):
    """The live processes that have this word on their command line."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if marker.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
        except OSError:
            continue
    return found
