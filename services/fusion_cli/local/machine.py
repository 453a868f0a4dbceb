"""The memory that this machine has for jobs. Slots times `memory_mb` is often more."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fusion_contracts.limits import MIB

_KEPT_MB = 512  # for Fusion itself


def with_memory(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables, in which FUSION_MEMORY_MB is the machine's unless the person has set it."""
    whole = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limits()]) // MIB
    return {**environ, "FUSION_MEMORY_MB": environ.get("FUSION_MEMORY_MB") or str(max(whole - _KEPT_MB, whole // 2))}


def _group_limits() -> Iterator[int]:
    """The limits of the control groups that this process is in, as a container has."""
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # "max" is no limit
                yield int(Path("/sys/fs/cgroup", controllers, folder, name).read_text())
