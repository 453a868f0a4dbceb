"""Whatever is mostly text is shown, and the diff still applies."""

import os
import subprocess
from random import Random

import pytest

from fusion_lead.views import reading
from fusion_workspace import diffs
from fusion_workspace.git.comparing import large
from support.contest import Contest, numbered, write_files

PICTURE = b"\x89PNG\0\0" + Random(0).randbytes(3_000)
ROWS = numbered(230_000)
BASE = {"old.js": "// \0\nlet was = 1;\n", "a b.csv": ROWS, "gone.c": "\0int gone;\n"}
SHOWN = {
    "new.js": "// \0\nconst UNREAD = 1;\n",
    "old.js": "// \0\nlet UNREAD = 2;\n",
    "padded.js": "/*" + "\0" * 900 + "*/ UNREAD();",
    os.fsdecode(b':(odd) "name*\xe9'): "#!/bin/sh\n# \0\nUNREAD\n",
    "wide.txt": "say UNREAD\r\n".encode("utf-16"),
    "hidden.py": "UNREAD = 1\n",
    "a b.csv": ROWS.replace("value_7 ", "UNREAD ").replace("value_200000 = 200000\n", "") + "end",
}


def applied(folder, before, diff):
    write_files(folder, before)
    environ = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=folder, input=diff, env=environ, check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_no_nul_attribute_or_size_hides_text_and_the_diff_applies(tmp_path):
    files = SHOWN | {".gitattributes": "* -diff\n", "logo.png": PICTURE, "gone.c": None}
    contest = Contest(tmp_path, BASE, {"one": files}).play()
    shown = diffs.parse(contest.shown("one").diff)
    assert sum(any("UNREAD" in line.text for line in file.lines) for file in shown) == len(SHOWN)
    assert [file.path for file in shown if file.binary] == ["logo.png"]
    assert "\0" not in contest.shown("one").diff
    diff = reading.diff(contest.run, None, None, contest.archive)
    assert len(diff) < 10_000
    expected = {path: it if isinstance(it, bytes) else it.encode() for path, it in files.items() if it}
    assert applied(tmp_path / "clone", BASE, diff) == expected


@pytest.mark.parametrize("kinds", [2, 10, 10_000])
def test_git_applies_the_hunks_of_one_pass_however_lines_repeat(tmp_path, kinds):
    random = Random(kinds)
    before, after, diff = {}, {}, b""
    for name in map(str, range(60)):
        rows = [b"%d" % random.randrange(kinds) for _ in range(random.choice([1, 5, 40, 400]))]
        edits = [random.choices([[row], [], [row, b"new"], [b"other"]], [60, 1, 1, 1])[0] for row in rows]
        before[name] = b"\n".join(rows) + random.choice([b"\n", b""])
        after[name] = b"\n".join(row for edit in edits for row in edit) + random.choice([b"\n", b"\nend"])
        if hunks := large.hunks(before[name].splitlines(True), after[name].splitlines(True), 3):
            diff += f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n".encode() + hunks
    assert applied(tmp_path / "clone", before, diff) == after
