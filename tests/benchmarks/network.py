"""What a closed network costs: a real project's cold `setup`, and its tests, with the network open and closed.

    python tests/benchmarks/network.py [--turns N]

The project is Waitress, a web server, whose tests make many connections to servers of their own.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import threading
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import print_table
from fusion_runtime.worker.sandbox import Command, Exits
from fusion_workspace.sandbox.choose import open_sandbox

SETUP = "python3 -m venv ~/env && ~/env/bin/pip install -q --no-compile . pytest"
TESTS = (
    "~/env/bin/pytest -q -o addopts= -p no:cacheprovider tests/test_functional.py tests/test_channel.py -k 'not Unix'"
)


def source(folder):
    download = ["download", "-q", "--no-deps", "--no-binary=waitress", "waitress==3.0.2"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=folder, check=True)
    with tarfile.open(folder / "waitress-3.0.2.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "waitress-3.0.2"


def seconds(sandbox, project, closed):
    home, network = Path(mkdtemp(dir=project.parent)), "loopback" if closed else "host"
    for line, exits in ((SETUP, Exits([], public=True) if closed else None), (TESTS, None)):
        command = Command(["sh", "-c", line], project, home, 900, network, merge_output=True, exits=exits)
        outcome = sandbox.run(command, threading.Event())
        if outcome.exit_code != 0:
            sys.exit(f"`{line}` failed:\n{outcome.stdout.decode()[-3000:]}")
        yield outcome.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=3)
    turns, rows = range(parser.parse_args().turns), []
    with TemporaryDirectory() as folder:
        project = source(Path(folder))
        for name in ("bubblewrap", "landlock"):
            sandbox = open_sandbox({**os.environ, "FUSION_SANDBOX": name}, hidden=[])
            taken = [[list(seconds(sandbox, project, closed)) for closed in (False, True)] for _ in turns]
            for at, step in enumerate(("Cold `setup`", "Tests")):
                opened, closed = (median(turn[side][at] for turn in taken) for side in (0, 1))
                rows.append((name, step, f"{opened:.1f} s", f"{closed:.1f} s", f"{closed / opened:.2f}x"))
    print_table(("Sandbox", "Step", "Open", "Closed", "Ratio"), *rows)


if __name__ == "__main__":
    main()
