"""An embedded run in a process of its own."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from fusion_runtime.system.files import fusion_home


def output_of(run: str) -> Path:
    return fusion_home() / "runs" / f"{run}.out"


def detach(run: str) -> subprocess.Popen[bytes]:
    with output_of(run).open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "fusion_cli", "resume", run],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, "FUSION_HOME": str(fusion_home()), "FUSION_SERVER": ""},
            start_new_session=True,
        )


async def drive(run: str) -> None:
    """Wait for that process. Leaving early stops the run, as it stops one in this process."""
    process = detach(run)
    try:
        while process.poll() is None:
            await asyncio.sleep(0.1)
    finally:
        process.terminate()
        process.wait()
