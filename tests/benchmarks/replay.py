"""How often a tournament picks a right patch, beside cheaper ways to pick.

    python tests/benchmarks/replay.py CORPUS [--config fusion.toml] [--task ID]... [--work DIR]

Each task's patches enter one real `fusion run`. The hidden tests are withheld from it, and score what it selects.
Without --config the jury is evidence_judge.py, which uses no model.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean, quantiles
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import msgspec

from benchmarks.corpus import Corpus, print_table
from fusion_contracts.errors import BadInput
from fusion_lead.config import read_config
from fusion_runtime.store.folder import FolderStore
from support.project import CLI, PYTHON, toml

JUDGE = Path(__file__).with_name("evidence_judge.py").resolve()
PATIENCE = 7200  # seconds, so that a busy machine changes no result
WAYS = {
    "random": "A random candidate",
    "gate": "The gate alone",
    "majority": "Majority vote after the gate",
    "tournament": "The tournament",
    "best": "The best possible pick",
}


def players(config_file):
    """A configuration without its gate and its candidates, which the corpus gives."""
    if config_file is None:
        judge = {"kind": "command", "command": [*PYTHON, str(JUDGE)]}
        return {"judges": {"evidence": judge}, "tournament": {"jury": ["evidence"]}}
    config = _without_nulls(msgspec.to_builtins(read_config(config_file)))
    config["tournament"]["candidates"] = []
    return {table: config[table] for table in ("agents", "judges", "tournament", "budget", "prompts")}


def _without_nulls(value):
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def play(corpus, case, config, folder):
    """One tournament, and what each way to pick makes of it."""
    prompts = {name: f"{name}.md" for name in config.get("prompts", ())}
    for name, file in prompts.items():
        (folder / file).write_text(config["prompts"][name])
    checks = {"tests": {"run": case.check, "timeout": PATIENCE}}
    gate = {"checks": checks, "cross": case.cross, "cross_timeout": PATIENCE}
    tables = config | {"gate": gate, "prompts": prompts}
    (folder / "fusion.toml").write_text("".join(f"{name} = {toml(table)}\n" for name, table in tables.items()))

    def fusion(*args):
        env = os.environ | {"FUSION_HOME": str(folder / "home"), "FUSION_SERVER": ""}
        command = [*CLI, *args]
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode and not done.stdout:
            sys.exit(f"`fusion {args[0]}` failed:\n{done.stderr.decode(errors='replace')}")
        return done.stdout

    patches = [f"--patch={case.folder / 'patches' / author}.patch" for author in case.right]
    view = json.loads(fusion("run", case.folder / "task.md", "--repo", case.folder / "repo", "--json", *patches))
    if view["state"] not in ("ready", "rejected"):
        sys.exit(f"The tournament was {view['state']}, so nothing was measured: {view['reason']}")
    solved = bool(view["selected"]) and corpus.solves(case, fusion("diff", view["run"]))
    agreement, crossed = _evidence(view, FolderStore(folder / "home" / "store"))
    return {
        **baselines(view["entries"], agreement, case.right),
        "tournament": float(solved),
        "patches": len(case.right),
        "crossed": crossed,
        "usd": None if None in view["cost"].values() else sum(view["cost"].values()),
        "tokens": sum(usage["input_tokens"] + usage["output_tokens"] for usage in view["usage"].values()),
        "seconds": view["elapsed"],
    }


def _evidence(view, store):
    """The groups of entries that agree, and the number of informative tests, as a judge of pass 1 was shown them."""
    for ballot in (ballot for jury in view["juries"][:1] for ballot in jury["ballots"] if ballot["packet"]):
        packet = json.loads(store.get("packets", ballot["packet"]))
        return [[ballot["labels"][label] for label in group] for group in packet["agreement"]], len(packet["cross"])
    return [], 0


def baselines(entries, agreement, right):
    """The chance that each cheaper way picks a right patch. A tie is a random pick, and no pick solves nothing."""
    passed = [each for each in entries if each["round"] == 0 and each["gate"] and each["gate"]["status"] == "passed"]
    same_as = {entry: group[0] for group in agreement for entry in group}
    edits = {author: same_as.get(each["id"], each["id"]) for each in passed for author in each["authors"]}
    votes = Counter(edits.values())

    def chance(authors):
        return fmean([right[author] for author in authors] or [0])

    return {
        "random": chance(right),
        "gate": chance(edits),
        "majority": chance(author for author, edit in edits.items() if votes[edit] == max(votes.values())),
        "best": float(any(right.values())),
    }


def result_of(corpus, task, config, work):
    """A result is kept under its players' digest, so that a benchmark which was stopped can go on."""
    digest = hashlib.sha256(json.dumps(config).encode() + JUDGE.read_bytes()).hexdigest()
    folder = work / task / digest[:12]
    if not (kept := folder / "result.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(play(corpus, corpus.case(task, work / task / "case"), config, folder)))
    result = json.loads(kept.read_text())
    print(task, *(f"{way} {result[way]:.2f}" for way in WAYS), sep="  ", file=sys.stderr, flush=True)
    return result


def report(results, jury):
    def total(key):
        return sum(result[key] for result in results)

    def gain(way):
        """In points, with a bootstrap interval over tasks."""
        gains, draw = [100 * (result[way] - result["gate"]) for result in results], random.Random(0)
        low, *_, high = quantiles((fmean(draw.choices(gains, k=len(gains))) for _ in range(10_000)), n=40)
        return "" if way == "gate" else f"{fmean(gains):+.1f} ({low:+.0f} to {high:+.0f})"

    count = len(results)
    print(f"{count} tasks, {total('patches')} patches. Jury: {jury}.\n")
    print_table(
        ("Way to pick", "Tasks solved", "Share", "Points above the gate alone (95% interval)"),
        *((name, f"{total(way):.1f}", f"{total(way) / count:.1%}", gain(way)) for way, name in WAYS.items()),
    )
    cost = "unknown dollars" if any(each["usd"] is None for each in results) else f"${total('usd') / count:.2f}"
    print(f"A tournament took {cost}, {total('tokens') / count:.0f} tokens and {total('seconds') / count:.0f} s.")
    print(f"Cross-examination found an informative test in {sum(bool(each['crossed']) for each in results)} tasks.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", metavar="CORPUS", type=Corpus)
    parser.add_argument("--config", type=Path, help="measure this jury and these integrators")
    parser.add_argument("--task", action="append", help="only this task")
    parser.add_argument("--work", type=Path, help="keep the runs here, and reuse the results that it holds")
    args = parser.parse_args()
    try:
        config = players(args.config)
    except BadInput as error:
        parser.error(str(error))
    known = args.corpus.tasks()
    if unknown := set(args.task or ()) - set(known):
        parser.error(f"the corpus has no task {', '.join(sorted(unknown))}")
    if not known:
        parser.error("the corpus has no tasks")
    with TemporaryDirectory(prefix="fusion-replay-") as scratch:
        work = (args.work or Path(scratch)).resolve()
        results = [result_of(args.corpus, task, config, work) for task in args.task or known]
    report(
        results, ", ".join(config["tournament"]["jury"]) if args.config else "evidence_judge.py, which uses no model"
    )


if __name__ == "__main__":
    main()
