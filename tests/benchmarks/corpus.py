"""Reads a corpus of real tasks and real agents' patches. docs/benchmarks.md gives its sources. It is a folder of:

patches.jsonl    a task a line: `id`, and `candidates`, each with `author`, `patch` and whether it is `right`
tasks.jsonl      the same for the runnable tasks
verdicts.jsonl   a recorded pass-1 verdict a line: the task's `id`, `authors` by letter, and the `verdict`
replay.py        a script for the runnable tasks, with three commands:

    list             prints a line for each task, which starts with its id
    prepare ID CASE  writes the git repository CASE/repo, task.md, patches/AUTHOR.patch, and case.json with the `check`
                     command, the `test_files` that it names, and `right` by author
    score CASE -     runs the hidden tests with the diff on standard input, and prints `right` or `wrong`
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fusion_workspace import diffs
from fusion_workspace.git.errors import BadEntry
from fusion_workspace.git.patches import apply, sections


@dataclass(frozen=True)
class Patch:
    task: str
    author: str
    text: str
    right: bool

    def files(self):
        """Read as `--patch` reads it. One that holds no diff has none."""
        try:
            read = sections.parse(apply.plain(self.text.encode(errors="surrogateescape"), []), (), [])
        except BadEntry:
            return []
        return diffs.parse(diffs.decode(b"".join(section.render() for section in read)))


@dataclass(frozen=True)
class Case:
    """One runnable task, laid out."""

    folder: Path
    check: str
    test_files: list[str]
    right: dict[str, bool]  # by author

    @property
    def cross(self):
        """The check, for any test files."""
        return self.check.replace(" ".join(self.test_files), "{files}")


class Corpus:
    def __init__(self, folder):
        self._folder = Path(folder).resolve()

    def patches(self):
        with self._file("patches.jsonl").open(encoding="utf-8") as lines:
            tasks = [json.loads(line) for line in lines if line.strip()]
        return [
            Patch(task["id"], each["author"], each["patch"], each["right"])
            for task in tasks
            for each in task["candidates"]
        ]

    def tasks(self):
        return [line.split()[0] for line in self._script("list").splitlines()]

    def labels(self):
        """For each runnable task, whether each author's patch is right."""
        tasks = map(json.loads, self._file("tasks.jsonl").read_bytes().splitlines())
        return {task["id"]: {each["author"]: each["right"] for each in task["candidates"]} for task in tasks}

    def verdicts(self, task):
        """Those recorded for a task, each with the `authors` of its letters."""
        recorded = map(json.loads, self._file("verdicts.jsonl").read_text(encoding="utf-8").splitlines())
        return [each for each in recorded if each["id"] == task]

    def case(self, task, folder):
        if not (folder / "case.json").exists():
            self._script("prepare", task, folder)
        facts = json.loads((folder / "case.json").read_text())
        return Case(folder, facts["check"], facts["test_files"], facts["right"])

    def solves(self, case, diff):
        """Whether the hidden tests pass with this diff."""
        return self._script("score", case.folder, "-", stdin=diff, answers=("wrong",)) == "right"

    def _script(self, *args, stdin=b"", answers=()):
        """`answers` are what it may print as it exits with an error. Anything else is a crash, and not a result."""
        done = subprocess.run([sys.executable, self._file("replay.py"), *args], input=stdin, capture_output=True)
        said = done.stdout.decode().strip()
        if done.returncode and said not in answers:
            sys.exit(f"The corpus's `replay.py {args[0]}` failed:\n{done.stderr.decode(errors='replace')}")
        return said

    def _file(self, name):
        if not (path := self._folder / name).is_file():
            sys.exit(f"{self._folder} is not a corpus: it has no {name}. See docs/benchmarks.md.")
        return path


def print_table(heading, *rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()
