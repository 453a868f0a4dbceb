"""A disk that is really full: a small memory filesystem that only the process under test has."""

import os
import subprocess

from support.project import CLI, FIXED, entry_by, writes
from support.servers import Cluster, process
from support.tools import debian_tool


def with_a_small_disk(folder, megabytes):
    folder.mkdir()
    mounts = ["--dev-bind", "/", "/", "--size", str(megabytes << 20), "--tmpfs", str(folder)]
    return [str(debian_tool("bubblewrap", "bwrap")), *mounts, "--die-with-parent", *CLI]


def test_a_worker_with_a_full_disk_says_so_blames_no_entry_and_serves_the_next_run(project):
    project.agent("bulky", writes({"calc.py": FIXED}) + "write('blob', os.urandom(6 << 20))")
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["bulky"], jury=["fair"])
    disk = project.folder / "disk"
    with Cluster(project, "--scale", "gate=0", "--scale", "integrator=0") as cluster:
        env = {"PATH": os.environ["PATH"], "FUSION_HOME": str(disk), "FUSION_SANDBOX": "landlock"}
        with process(project.folder, [*with_a_small_disk(disk, 4), "serve", "gate"], env | cluster.variables("gate")):
            view = project.run(status=3)
            assert entry_by(view, "bulky")["gate"]["status"] == "error"
            assert "the worker's disk is full" in view["reason"]
            project.tournament(candidates=["good"])
            assert project.run()["state"] == "ready"


def test_an_embedded_run_on_a_full_disk_says_so(project):
    project.commit({"blob": os.urandom(3 << 20)})
    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    command = [*with_a_small_disk(project.home, 1), *project.run_args()]
    done = subprocess.run(command, cwd=project.repo, env=project.env, capture_output=True, text=True)
    assert done.returncode == 3
    assert ("No space left" in done.stderr, "Traceback" in done.stderr, "fsck" in done.stderr) == (True, False, False)
