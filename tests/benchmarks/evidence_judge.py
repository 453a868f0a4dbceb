"""A `command` judge for benchmarks. It uses no model: it ranks entries by the evidence in the packet alone.

It cannot tell whether code is right. It compares entries on these points, and a later one only breaks a tie:

1. The gate passed.
2. The entry changes the project's own code, and not only tests, documents or stray files.
3. It fails fewer of the tests in the cross-examination. A test whose writer failed the gate counts half.
4. More seats made the same change.
5. It has fewer kinds of the flaws that a reviewer sends back unread.
6. Its edit is closer to the other entries' edits.
7. Its edit is smaller.
"""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath

DOCUMENTS = (".md", ".rst", ".txt", ".adoc")
ADDED_FLAWS = {
    "It catches every exception.": r"\bexcept\s*(Exception|BaseException)?\s*(as \w+)?:|\bcatch\s*(\(\w*\))?\s*\{\s*\}",
    "It leaves debugging in the code.": r"^\s*(print\(|console\.log\(|breakpoint\(|debugger\b|import i?pdb\b)",
    "It leaves work undone.": r"\b(TODO|FIXME|XXX|HACK)\b",
}


@dataclass
class File:
    path: str = ""
    is_new: bool = False
    added: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)


def files_of(diff):
    files, in_hunk = [], False
    for line in diff.split("\n"):
        if line.startswith("diff --git "):
            files.append(File(line.rpartition(" b/")[2] if " b/" in line else line.rpartition('"b/')[2][:-1]))
            in_hunk = False
        elif line.startswith("@@"):
            in_hunk = True
        elif line.startswith("new file mode"):
            files[-1].is_new = True
        elif in_hunk and line.startswith(("+", "-")):
            (files[-1].added if line[0] == "+" else files[-1].deleted).append(line[1:])
    return files


def tokens(lines):
    code = (re.sub(r"(^|\s)(#|//).*", "", line) for line in lines)
    return Counter(token for line in code for token in re.findall(r"\w+|\S", line))


class Entry:
    def __init__(self, shown, packet):
        self.label, self.diff = shown["label"], shown["diff"]
        self.passed = shown["gate"]["status"] == "passed"
        self.seats = packet.get("copies", {}).get(self.label, 1)
        files = files_of(self.diff)
        self.tests = [file for file in files if file.path in shown["gate"].get("changed_tests", ())]
        rest = [file for file in files if file not in self.tests and not file.path.endswith(DOCUMENTS)]
        self.strays = [file for file in rest if _is_stray(file, rest, packet["contract"])]
        self.code = [file for file in rest if file not in self.strays]
        self.edit = Counter()  # tokens that come or go, so that a line's unchanged part does not count
        for file in self.code:
            new, old = tokens(file.added), tokens(file.deleted)
            for sign, changed in (("+", new - old), ("-", old - new)):
                self.edit.update({(file.path, sign, token): count for token, count in changed.items()})

    @property
    def acceptable(self):
        return self.passed and bool(self.code)

    def flaws(self):
        for text, pattern in ADDED_FLAWS.items():
            for file in self.code:
                added, deleted = (len(re.findall(pattern, "\n".join(s), re.M)) for s in (file.added, file.deleted))
                if added > deleted:
                    yield {"path": file.path, "text": text}
        for file in self.tests:
            if tokens(file.deleted)["assert"] > tokens(file.added)["assert"]:
                yield {"path": file.path, "text": "It removes assertions."}
        for file in self.strays:
            yield {"path": file.path, "text": "It leaves a file that nothing refers to."}


def _is_stray(file, files, contract):
    name = PurePosixPath(file.path).stem
    users = [contract, *(line for other in files if other is not file for line in other.added)]
    return file.is_new and not any(name in text for text in users)


def likeness(one, other):
    return (one.edit & other.edit).total() / max(1, (one.edit | other.edit).total())


def ranked(entries, packet):
    by_label = {entry.label: entry for entry in entries}
    sound = [entry for entry in entries if entry.acceptable]

    def failed_tests(entry):
        writers = [by_label.get(test.get("label")) for test in packet.get("cross", ()) if entry.label in test["failed"]]
        return sum(0.5 if writer and not writer.passed else 1 for writer in writers)

    def support(entry):
        group = next((group for group in packet.get("agreement", ()) if entry.label in group), [entry.label])
        return sum(by_label[label].seats for label in group)

    def faults(entry):
        return (
            not entry.passed,
            not entry.code,
            failed_tests(entry),
            -support(entry),
            len({flaw["text"] for flaw in entry.flaws()}),
            -round(sum(other.seats * likeness(entry, other) for other in sound), 9),
            entry.edit.total(),
            entry.diff,  # so that the letters never decide
        )

    return sorted(entries, key=faults)


def verdict(packet):
    entries = ranked([Entry(shown, packet) for shown in packet["entries"]], packet)
    best = entries[0]
    reasons = {True: "It changes the code and passes the gate.", False: "It fails the gate, or changes no code."}
    return {
        "assessments": [
            {
                "label": entry.label,
                "criteria": [
                    {"id": criterion["id"], "satisfied": entry.acceptable, "reason": reasons[entry.acceptable]}
                    for criterion in packet["criteria"]
                ],
                "findings": list(entry.flaws()),
            }
            for entry in entries
        ],
        "ranking": [entry.label for entry in entries],
        "recommendation": {
            "action": "ship" if best.acceptable else "salvage",
            "label": best.label,
            "reason": "It has the best evidence. No model read the code.",
        },
        "usage": {"usd": 0},
    }


if __name__ == "__main__":
    json.dump(verdict(json.load(sys.stdin.buffer)), sys.stdout)
