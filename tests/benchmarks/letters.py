"""What translating their letters changes in the corpus's model-labelled verdicts.

    python tests/benchmarks/letters.py CORPUS

No model and no gate runs. It exits with an error if translation changes anything but a mention, or misses one.
"""

import argparse
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import msgspec

from benchmarks.corpus import Corpus, print_table
from fusion_contracts.artifacts.judging import Verdict
from fusion_contracts.log.events import Blinding
from fusion_lead.jury import ballots

NOUNS = {"entry", "entries", "candidate", "candidates"}
CHANGES = {
    "translated": "Mentions that became the entry that the judge meant",
    "kept": "Other lone capitals that are also a letter of that judge's, left as they were",
    "missed": "Mentions that were missed",
    "corrupted": "Anything else that changed",
}


def tokens(text):
    return ["".join(run) for _, run in groupby(text, lambda char: char.isalnum() or char == "_")]


def changes(before, after, labels):
    """What became of each token. It reads words one by one, and shares no pattern with the translator."""
    old, new = tokens(before), tokens(after)
    if len(old) != len(new):
        return Counter(corrupted=1)
    seen, naming, ticks = Counter(), False, 0
    for was, now in zip(old, new, strict=True):
        if was in labels and naming and ticks % 2 == 0:
            seen["translated" if now == labels[was] else "missed" if now == was else "corrupted"] += 1
            continue
        seen["corrupted"] += was != now
        seen["kept"] += was == now and was in labels
        naming = was.lower() in NOUNS or (naming and was in (" ", ", ", "and", "or"))
        ticks += was.count("`")
    return +seen


def leaves(value, key=""):
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from leaves(item, name)
    else:
        yield key, value


def translation(verdict, labels):
    """The changes in every field of a verdict."""
    translated, seen = ballots.translate(verdict, labels, Blinding()), Counter()
    for (key, was), (_, now) in zip(*(leaves(msgspec.to_builtins(one)) for one in (verdict, translated)), strict=True):
        if key in ("text", "reason"):
            seen += changes(was, now, labels) + Counter(texts=1)
        else:
            seen["corrupted"] += now != (labels[was] if key in ("label", "ranking") else was)
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", metavar="CORPUS", type=Corpus)
    corpus = parser.parse_args().corpus
    seen = Counter()
    for task in corpus.labels():
        for each in corpus.verdicts(task):
            labels = {label: f"entry{number}" for number, label in enumerate(each["authors"])}
            seen += translation(msgspec.convert(each["verdict"], Verdict), labels)
    if not seen:
        parser.error("the corpus has no verdict on any of its tasks")
    print_table((f"In {seen['texts']} texts", "Count"), *((name, seen[key]) for key, name in CHANGES.items()))
    if seen["missed"] or seen["corrupted"]:
        sys.exit("Translation did not change exactly the mentions of entries.")


if __name__ == "__main__":
    main()
