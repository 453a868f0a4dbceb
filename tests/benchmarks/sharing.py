"""Whether projects can share one deployment: waits beside a flood, and the disk over many commits.

    python tests/benchmarks/sharing.py [waits|disk]

Both use real NATS and MinIO, through `fusion up`. Agents and judges are scripted.
"""

import argparse
import random
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import print_table
from fusion_contracts.log import events as ev
from fusion_contracts.names import ROLES
from fusion_lead.rules.fold import replay
from fusion_lead.storage.seal import open_log
from support.project import FIXED, Project, until, writes
from support.servers import Cluster

FLOOD, SECONDS, SLOTS = 200, 4, 2
COMMITS, MEGABYTES, CAP = 30, 20, 128
NAP = f"import time\ntime.sleep({SECONDS})\n"


def jobs_of(project, run, kind):
    """When each job of that kind was issued, started and ended, as far as it was."""
    folder = project.folder / f"export-{run}"
    project.fusion("export", run, folder)
    history, times = replay(*open_log((folder / "log.jsonl").read_bytes().splitlines(), run)).history, {}
    for at, event in history:
        if isinstance(event, ev.JobIssued) and event.order.kind == kind:
            times[event.order.job] = [at]
        elif isinstance(event, ev.JobEvent) and event.job in times:
            times[event.job].append(at)
    return list(times.values())


def flood(project, kind):
    """Starts another project's runs, and returns their ids once 200 of their jobs of that kind are out."""
    patches, runs = [], 8 if kind == "judge" else 1
    for number in range({"produce": 0, "gate": FLOOD, "judge": 1}[kind]):
        (project.repo / "calc.py").write_text(f"{FIXED}# {number}\n")
        (project.folder / f"{number}.patch").write_text(project.git("diff") + "\n")
        patches.append(f"--patch={project.folder / f'{number}.patch'}")
    project.git("checkout", ".")
    project.tournament(candidates=["slow"] * FLOOD * (kind == "produce"), jury=["slow"] * (FLOOD // 8))
    started = [project.run("--detach", "--project", "big", *patches)["run"] for _ in range(runs)]
    step, count = {"produce": ("produced", 0), "gate": ("produced", FLOOD), "judge": ("gated", 1)}[kind]
    until(lambda: all(project.show(run)["progress"][step] >= count for run in started), 1200)
    time.sleep(SECONDS)
    return started


def waits_beside(folder, kind):
    project = Project(folder)
    project.agent("slow", NAP + writes({"calc.py": FIXED}))
    project.agent("quick", NAP * (kind == "produce") + writes({"calc.py": FIXED + "# quick\n"}))
    project.judge("slow", NAP)
    project.tournament(candidates=["slow", "quick"], jury=["slow"])
    if kind == "gate":
        project.config["gate"]["setup"] = f"sleep {SECONDS}"
    with Cluster(project, *(f"--slots={role}={SLOTS}" for role in ROLES)):
        big = flood(project, kind)
        project.tournament(candidates=["slow", "quick"], jury=["slow", "slow"])
        small = project.run("--project", "small")["run"]
        for run in big:
            project.fusion("cancel", run, status=None)
        theirs = [job for run in big for job in jobs_of(project, run, kind)]
        waits = [job[1] - job[0] for job in jobs_of(project, small, kind)]
    lengths = [job[-1] - job[-2] for job in theirs if len(job) > 2]
    unstarted = sum(len(job) == 1 for job in theirs)
    return kind, f"{len(theirs)}, {unstarted}", f"{fmean(lengths):.1f} s", f"{max(waits):.1f} s"


def waits(folder):
    rows = []
    for kind in ("produce", "gate", "judge"):
        (folder / kind).mkdir()
        rows.append(waits_beside(folder / kind, kind))
    print_table(
        ("Flooded pool", "Their jobs, and those never started", "A job, mean", "The small run's longest wait"), *rows
    )


def megabytes(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*")) / 2**20


def disk(folder):
    project, draw = Project(folder), random.Random(0)

    def text():
        return "\n".join(draw.randbytes(32).hex() for _ in range(1600))

    project.agent("good", writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    project.env["FUSION_CACHE_MB"] = str(CAP)
    project.commit({f"data/{number}.txt": text() for number in range(MEGABYTES * 10)})
    rows, peak = [], 0.0
    with Cluster(project):
        home = project.folder / "cluster"
        for number in range(1, COMMITS + 1):
            project.commit({f"data/{number}.txt": text()})
            project.run()
            peak = max(peak, *map(megabytes, [project.home / "cache", *home.rglob("cache")]))
            (trees,) = (path for path in home.rglob("fusion-trees") if ".minio.sys" not in path.parts)
            if number in (1, 2, 10, COMMITS):
                rows.append((number, f"{megabytes(trees):.1f} MiB", f"{peak:.0f} MiB"))
    print_table(("Commits", "The store's trees", f"The largest cache so far, under a cap of {CAP} MiB"), *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=("waits", "disk"))
    wanted = parser.parse_args().part
    for part in (waits, disk):
        if wanted in (None, part.__name__):
            with TemporaryDirectory(prefix="fusion-sharing-") as scratch:
                part(Path(scratch))
