"""What blinding removes from real patches, what it spoils, and how much of an author it leaves.

    python tests/benchmarks/blinding.py CORPUS

Each patch goes through the lead's stripping, fitting and last scan, as for a packet. These tasks come without their
repositories, so the base is only the lines that the patch quotes from it. A whole base would spare more words.
"""

import argparse
import random
import re
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.corpus import Corpus, print_table
from fusion_contracts.artifacts.judging import PacketCheck, PacketGate
from fusion_contracts.settings.agents import AgentSettings
from fusion_lead.blinding.entries import BlindEntry
from fusion_lead.fitting.fits import Fit
from fusion_lead.jury.packing import packets
from fusion_workspace import diffs
from support.stripping import blinder

AGENTS = {"quillon": AgentSettings("command", model="lab:zorvex-2", names=["Acme"])}
NAMES = "Claude Anthropic OpenAI ChatGPT GPT Codex Gemini DeepSeek Qwen Copilot Aider Devin Quillon Zorvex Acme".split()  # noqa: SIM905
PLANTS = [
    "# Written by {}",
    "# Co-Authored-By: {} <noreply@example.com>",
    "# 🤖 Generated with [{} Code](https://example.com/code)",
    "def {}_fix(value):",
    "class {}4Helper:",
    "use_{}Patch = True",
    'SOURCE = "{}"',
    "# {} thinks that this is safe",
]


def shown(files, authors, log=""):
    """The entry that a judge would see."""
    old = [file.path for file in files if file.status != "A"]
    old += [line.text for file in files for line in file.lines if line.kind != "+"]
    blind = blinder(base="\n".join(old), agents=AGENTS, given=authors)
    stripper = blind.stripper()
    files = sorted(blind.files(files, stripper, old), key=lambda file: file.path)
    gate = PacketGate("passed", [PacketCheck("unit", "passed", log=stripper.strip(log))])
    return packets.fitted(BlindEntry(files, gate, {}), Fit(), blind.scan).entry


def planted(files, author, draw):
    """The same files with names in added lines and in a new path, a log with more, and the names."""
    text = "\n".join(line.text for file in files for line in file.lines).lower()
    names = [*draw.sample([name for name in NAMES if name.lower() not in text], 3), author]

    def spelled():
        return draw.choice([str, str.lower, str.upper])(draw.choice(names))

    def with_names(hunk):
        if all(line.kind != "+" for line in hunk.lines):
            return hunk
        at = draw.choice([number for number, line in enumerate(hunk.lines) if line.kind == "+"])
        line = hunk.lines[at]._replace(text=draw.choice(PLANTS).format(spelled()))
        return replace(hunk, lines=[*hunk.lines[:at], line, *hunk.lines[at + 1 :]])

    lines = [diffs.Line("+", plant.format(spelled()), None, number) for number, plant in enumerate(PLANTS, 1)]
    new = diffs.FileDiff(f"{spelled()}/test_{spelled()}_fix.py", "A", hunks=[diffs.Hunk(1, 1, lines=lines)])
    log = f"{new.path}::test_{spelled()} PASSED"
    return [*(replace(file, hunks=list(map(with_names, file.hunks))) for file in files), new], log, names


def unbroken():
    """A short name inside a longer word cannot be told from chance, as in `raider`."""
    for name in NAMES:
        lines = [diffs.Line("+", f"use{name.lower()}here = 1", None, 1)]
        if name.lower() in shown([diffs.FileDiff("a.py", "A", hunks=[diffs.Hunk(1, 1, lines=lines)])], []).diff:
            yield name


def changed_lines(files):
    return Counter((line.kind, line.text) for file in files for line in file.lines if line.kind != " ")


def accuracy(texts, patches):
    """Each patch is named by a classifier that has seen no patch of its task."""
    model = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(2, 4), sublinear_tf=True, min_df=2, lowercase=False),
        LinearSVC(class_weight="balanced", random_state=0),
    )
    authors = [patch.author for patch in patches]
    named = cross_val_predict(model, texts, authors, groups=[patch.task for patch in patches], cv=GroupKFold(5))
    return f"{accuracy_score(authors, named):.1%}", f"{balanced_accuracy_score(authors, named):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", metavar="CORPUS", type=Corpus)
    patches = parser.parse_args().corpus.patches()
    read = {patch: files for patch in patches if (files := patch.files())}
    counts, draw = Counter(patch.author for patch in read), random.Random(0)
    authors, seen, leaks, spoilt = sorted(counts), {}, 0, 0
    for patch, files in read.items():
        seen[patch] = shown(files, authors).diff
        if lost := changed_lines(files) - changed_lines(diffs.parse(seen[patch])):
            spoilt += 1
            print(f"changed: {patch.task} by {patch.author}: {next(iter(lost))}", file=sys.stderr)
        files, log, names = planted(files, patch.author, draw)
        entry = shown(files, authors, log)
        if leak := re.search("|".join(map(re.escape, names)), entry.diff + repr(entry.gate), re.IGNORECASE):
            leaks += 1
            print(f"leak: {patch.task}: {leak.string[max(0, leak.start() - 30) : leak.end() + 30]!r}", file=sys.stderr)
    print(f"{len(read)} of {len(patches)} patches hold a diff.")
    print(f"With names planted, a name reached the judge in {leaks}.")
    print(f"Still readable with no break before or after, as in `usenamehere`: {', '.join(unbroken())}.")
    print(f"With none, {len(read) - spoilt} ({1 - spoilt / len(read):.2%}) kept every changed line.\n")
    print_table(
        (f"Naming the author among {len(authors)}", "Accuracy", "Balanced accuracy"),
        ("Chance: always the commonest author", f"{max(counts.values()) / len(read):.1%}", f"{1 / len(authors):.1%}"),
        ("Raw patches", *accuracy([patch.text for patch in read], read)),
        ("What a judge sees", *accuracy(list(seen.values()), read)),
    )
    return int(leaks > 0 or spoilt > 0.005 * len(read))


if __name__ == "__main__":
    sys.exit(main())
