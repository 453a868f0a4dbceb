"""What a whole tournament spends on setting up, against one cold `setup` of a real project.

    python tests/benchmarks/setting_up.py

The project is seaborn, installed with pip. The agents and the judge are stand-ins.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import print_table
from fusion_cli.main import main
from fusion_workspace.project.reusing.copies import Copy
from fusion_workspace.project.reusing.reuse import Reuse
from fusion_workspace.project.workdir import Workdir
from support.project import Project, writes

SETUP = "python3 -m venv .venv && .venv/bin/pip install -q -e '.[stats]' pytest"
TIMED = [(Workdir, "run_setup"), (Copy, "lay"), (Reuse, "hand_over"), (Reuse, "_hold"), (Copy, "take")]


def seaborn(folder):
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=seaborn", "seaborn==0.13.2"]
    subprocess.run(pip, cwd=folder, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*gz"))) as tar:
        files = {item.name.partition("/")[2]: tar.extractfile(item).read() for item in tar if item.isfile()}
    project = Project(folder / "project", files)
    for number in range(3):
        change = f"open('seaborn/algorithms.py', 'a').write('\\nSEAT = {number}\\n')\n"
        test = f"from seaborn import algorithms\n\n\ndef test_seat():\n    assert algorithms.SEAT >= {number}\n"
        project.agent(f"seat{number}", change + writes({f"tests/test_algorithms_{number}.py": test}))
    project.judge("fair")
    project.tournament(candidates=list(project.config["agents"]), jury=["fair"])
    unit = {"run": "pytest -q tests/test_algorithms*.py --junitxml=unit.xml", "junit": "unit.xml"}
    project.config["gate"] = {"setup": SETUP, "cross": "pytest -q {files}", "checks": {"unit": unit}}
    return project


def timed(function, times):
    def wrapper(*args, **options):
        began = time.perf_counter()
        try:
            return function(*args, **options)
        finally:
            times.append((began, time.perf_counter(), threading.get_ident()))

    return wrapper


def covered(spans):
    """The seconds in which at least one of the spans was under way."""
    seconds, until = 0.0, 0.0
    for began, ended, _ in sorted(spans):
        seconds, until = seconds + max(0.0, ended - max(began, until)), max(until, ended)
    return seconds


def added_up(spans):
    return sum(covered([span for span in spans if span[2] == thread]) for thread in {span[2] for span in spans})


def measure(name, project, home, times):
    """The share of a run that goes to setting up, by the clock and with the jobs that run side by side added up."""
    os.environ.update(project.env, FUSION_HOME=str(home))
    for each in times:
        each.clear()
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main([*map(str, project.run_args("--json", "--repo", project.repo))])
    whole, view = time.perf_counter() - began, json.loads(printed.getvalue())
    assert view["state"] == "ready", view["reason"]
    setups, copies = times[0], [span for each in times[1:] for span in each]
    cold = setups[0][1] - setups[0][0]
    return (
        name,
        f"{cold:.1f} s",
        f"{len(setups)}, {added_up(setups):.1f} s",
        f"{len(times[1])}, {added_up(copies):.1f} s",
        f"{added_up(setups + copies) / cold:.2f}",
        f"{covered(setups + copies) / cold:.2f}",
        f"{whole:.0f} s",
    )


if __name__ == "__main__":
    times = [[] for _ in TIMED]
    for (owner, name), each in zip(TIMED, times, strict=True):
        setattr(owner, name, timed(getattr(owner, name), each))
    with TemporaryDirectory() as scratch:
        project, rows = seaborn(Path(scratch)), []
        project.config["gate"]["setup_inputs"] = ["pyproject.toml"]
        rows.append(measure("With `setup_inputs`", project, Path(scratch, "with"), times))
        if "--only-with" not in sys.argv:
            del project.config["gate"]["setup_inputs"]
            rows.append(measure("Without", project, Path(scratch, "without"), times))
    spent = "Runs of `setup`", "Copies", "In cold `setup`s, added up", "By the clock"
    print_table(("Tournament", "The first, cold `setup`", *spent, "The whole run"), *rows)
