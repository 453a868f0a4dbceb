"""What Fusion adds to the time of its agents, checks and judges.

    python tests/benchmarks/speed.py CORPUS [MEASURE]...

The players are stand-ins. Both sides of each ratio are timed in the same run, in turns.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import Corpus, print_table
from benchmarks.stand_ins import FILES, FUSION, medians, seat, small, timed, tournament
from support.project import Project
from support.servers import Cluster
from support.tools import pip_tool

SLEEP, SLEEPS = 2, 8  # agent, check, judge; the same for the finals; then QA's check and judge


def row(name, ours, theirs, target):
    return name, f"{ours:.3f} s", f"{theirs:.3f} s", f"{ours / theirs:.2f}x", f"{target:.2f}x"


def start_up(folder, corpus):
    sides = [[FUSION, "--help"], [sys.executable, "-c", "pass"]]
    yield row("`fusion --help`, against `python -c pass`", *medians(30, *(lambda a=a: timed(a) for a in sides)), 10)


def codejoust(folder, corpus):
    project = small(folder, judges=1, integrators=0)
    (folder / "bin").mkdir()
    for program, agent in zip(("claude", "codex", "gemini"), project.config["agents"].values(), strict=True):
        (folder / "bin" / program).write_text(f"#!/bin/sh\n{agent['command'][-1]}\n")
        (folder / "bin" / program).chmod(0o755)
    project.git("clone", "-q", ".", "../theirs")
    command = [pip_tool("codejoust==0.3.0", "codejoust"), "run", "Do it", "--agents", "claude-code,codex,gemini"]
    command += ["--test", project.config["gate"]["checks"]["unit"]]
    env = project.env | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    times = medians(20, lambda: tournament(project), lambda: timed(command, cwd=folder / "theirs", env=env))
    yield row("3 candidates, a check and a judge, against codejoust 0.3.0", *times, 1)


def plain_script(folder, corpus):
    source = corpus.case(corpus.tasks()[0], folder / "case").folder / "repo"
    files = {path.relative_to(source): path for path in source.rglob("*") if path.is_file()}
    project = Project(
        folder, FILES | {name: path.read_bytes() for name, path in files.items() if name.parts[0] != ".git"}
    )
    project.git("gc", "-q")
    view = seat(project).run()
    project.fusion("export", "last", folder / "export")
    [packet] = (folder / "export/packets").glob(view["juries"][0]["ballots"][0]["packet"].partition(":")[2] + "*")
    command = [sys.executable, Path(__file__).with_name("plain.py"), project.config_file, project.repo, packet]
    times = medians(7, lambda: tournament(project), lambda: timed(command, env=project.env))
    yield row(
        f"A whole tournament on {len(project.git('ls-files').splitlines()):,} files, against plain.py", *times, 1.25
    )


def sleeping(folder, corpus):
    project = small(folder, sleep=SLEEP)
    [embedded] = medians(3, lambda: tournament(project))
    assert [jury["stage"] for jury in project.show()["juries"]] == ["pass1", "pass2", "qa"]
    with Cluster(project):
        [distributed] = medians(3, lambda: tournament(project))
    for name, seconds in (("embedded", embedded), ("distributed", distributed)):
        yield row(f"Every player sleeps {SLEEP} s, {name}, against the sleeps in a row", seconds, SLEEP * SLEEPS, 1.1)


MEASURES = {measure.__name__: measure for measure in (start_up, codejoust, plain_script, sleeping)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", metavar="CORPUS", type=Corpus)
    parser.add_argument("measures", metavar="MEASURE", nargs="*", help=", ".join(MEASURES))
    args, rows = parser.parse_args(), []
    for name in args.measures or MEASURES:
        with TemporaryDirectory() as folder:
            rows += MEASURES[name](Path(folder), args.corpus)
    print_table(("Measure", "Fusion", "The other", "Ratio", "Target, at most"), *rows)


if __name__ == "__main__":
    main()
