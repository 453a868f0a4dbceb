"""Agents, checks and judges that take no time, or a known time, and ways to time commands."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from support.project import Project

# Installed packages have bytecode, and a checkout gets it in the first turn.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
FUSION = Path(sys.executable).with_name("fusion")
FILES = {"value": "0\n", "tests/check.sh": "test -s value\n"}
TASTE = "rules.update(prefer=['+merged', '+first'], cite=['second'])\n"
CLAIM = """echo '{"dispositions": [{"graft": "G1", "status": "preserved"}]}' > "$FUSION_REPORT\""""


def shell(script):
    return {"kind": "command", "command": ["sh", "-c", script]}


def judge(project, name, sleep, **settings):
    """It works out its verdict while it sleeps, so that the sleep is all the time that it takes."""
    project.judge(name, TASTE, **settings)
    if sleep:
        project.config["judges"][name]["command"][:0] = ["sh", "-c", f'sleep {sleep} & "$@"; wait', "sh"]


def seat(project, *, candidates=3, judges=3, integrators=2, sleep=0, check="sh tests/check.sh"):
    """Every entry differs and passes. The first candidate wins, the second is cited, and a final is selected."""
    pause = f"sleep {sleep}; " if sleep else ""
    words = ["first", "second", *(f"other {number}" for number in range(candidates))][:candidates]
    makers = {f"c{number}": shell(f"{pause}echo {word} >> value") for number, word in enumerate(words)}
    mergers = {f"i{number}": shell(f"{pause}echo merged {number} >> value; {CLAIM}") for number in range(integrators)}
    project.config = {
        "agents": makers | mergers,
        "judges": {},
        "tournament": {},
        "gate": {"checks": {"unit": pause + check}},
    }
    judge(project, "j", sleep, packet_bytes=10_000_000)
    project.tournament(candidates=list(makers), jury=["j"] * judges, integrators=list(mergers))
    return project


def small(folder, **seats):
    return seat(Project(folder, FILES), **seats)


def timed(argv, **options):
    began = time.perf_counter()
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return time.perf_counter() - began


def fusion(project, *args):
    """The installed command, as a user starts it."""
    return timed([FUSION, *args], cwd=project.repo, env=project.env)


def tournament(project):
    return fusion(project, *project.run_args())


def medians(times, *sides):
    """Each side's median seconds. The sides take turns, after one turn that warms the caches."""
    turns = [[side() for side in sides] for _ in range(1 + times)]
    return [median(seconds) for seconds in zip(*turns[1:], strict=True)]
