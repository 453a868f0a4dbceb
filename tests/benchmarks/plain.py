"""A tournament's checkouts and commands with no sandbox, log, blinding or tally: `plain.py CONFIG REPO PACKET`."""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

config, repo, packet = tomllib.loads(Path(sys.argv[1]).read_text()), sys.argv[2], Path(sys.argv[3]).read_bytes()
seats = config["tournament"]


def run(argv, folder, data=b""):
    env = os.environ | {"FUSION_REPORT": os.devnull}
    return subprocess.run(argv, cwd=folder, input=data, env=env, capture_output=True, check=True).stdout


def in_a_checkout(patch, argv):
    with TemporaryDirectory() as folder:
        run(["git", "clone", "-q", repo, "."], folder)
        if patch:
            run(["git", "apply"], folder, patch)
        run(argv, folder)
        return argv[0] == "sh" and run(["git", "diff"], folder)


def gate(patch):
    in_a_checkout(patch, ["/bin/sh", "-c", config["gate"]["checks"]["unit"]])


def produce(agent, start):
    gate(patch := in_a_checkout(start, config["agents"][agent]["command"]))
    return patch


def play(agents, start, judges):
    """The starting tree is gated beside the agents: the base, the control, or the entry under QA."""
    with ThreadPoolExecutor(8) as pool:
        gated = pool.submit(gate, start)
        patches = list(pool.map(produce, agents, [start] * len(agents)))
        gated.result()
        list(pool.map(lambda judge: run(config["judges"][judge]["command"], repo, packet), judges))
    return patches


winner = play(seats["candidates"], None, seats["jury"])[0]
final = play([seat["agent"] for seat in seats["integrators"]], winner, seats["jury"])[0]
play([], final, seats["jury"][:1])
