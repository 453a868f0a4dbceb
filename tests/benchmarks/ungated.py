"""evidence_judge.py on the corpus's other tasks, which cannot be run here: no gate, and no cross-examination.

    python tests/benchmarks/ungated.py CORPUS

It shows how much of the replay's result carries over to other projects. The published labels only score the picks.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import evidence_judge
from benchmarks.corpus import Corpus, print_table
from fusion_contracts.settings.gate import DEFAULT_TESTS
from fusion_gate.patterns import matcher
from fusion_lead.jury.packing import same_change
from fusion_workspace import diffs


def chances(patches):
    """That a random pick, the majority, the judge and the best pick are right."""
    files = {str(number): patch.files() for number, patch in enumerate(patches)}
    tests = {label: [file.path for file in own if matcher(DEFAULT_TESTS)(file.path)] for label, own in files.items()}
    groups = same_change.agreeing(files, tests)
    entries = [
        {"label": label, "diff": diffs.render(own), "gate": {"status": "passed", "changed_tests": tests[label]}}
        for label, own in files.items()
    ]
    ranking = evidence_judge.verdict({"contract": "", "criteria": [], "entries": entries, "agreement": groups})[
        "ranking"
    ]
    right = {label: patches[int(label)].right for label in files}
    commonest = [label for group in groups if len(group) == max(map(len, groups)) for label in group] or files
    return fmean(right.values()), fmean(right[label] for label in commonest), right[ranking[0]], any(right.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", metavar="CORPUS", type=Corpus)
    tasks = defaultdict(list)
    for patch in parser.parse_args().corpus.patches():
        tasks[patch.task].append(patch)
    shares = [f"{fmean(way):.1%}" for way in zip(*map(chances, tasks.values()), strict=True)]
    print_table(("Tasks", "Random", "Majority vote", "evidence_judge.py", "Best possible"), (len(tasks), *shares))


if __name__ == "__main__":
    main()
