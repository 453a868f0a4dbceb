import os
import re
import subprocess
from random import Random

import pytest

from fusion_lead.fitting import hunks
from fusion_lead.jury.packing import same_change
from fusion_workspace import diffs
from support.contest import write_files


@pytest.fixture
def git_diff(tmp_path):
    def git(*args):
        environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *args], cwd=tmp_path, env=environ, check=True, capture_output=True).stdout

    def prepare(before, after):
        git("init", "-q")
        write_files(tmp_path, before)
        git("add", "-A")
        tree = git("write-tree").decode().strip()
        write_files(tmp_path, after)
        git("add", "-A")
        return lambda context=3: diffs.decode(git("diff", "--cached", "--no-renames", f"-U{context}", tree))

    return prepare


def without_blobs(diff):
    return re.sub(r"(?m)^index .*\n", "", diff)


def test_any_name_and_any_line_is_read_as_git_wrote_it(git_diff):
    before = {"sql": "-- a/x\nkeep\x0c\r\nend", "gone": "x\n"}
    names = ["a b/c b/d", 'quo"te\\', "new\nline", "é.py", os.fsdecode(b"latin\xe9")]
    after = {
        "sql": "++ b/y\nkeep\x0c\r\nend\n",
        "gone": None,
        "empty": "",
        "blob": b"\0\1",
        **dict.fromkeys(names, "x\n"),
    }
    files = {file.path: file for file in diffs.parse(git_diff(before, after)())}
    assert set(files) == {"sql", "gone", "empty", "blob", *names[:-1], "latin\\xe9"}
    assert (files["gone"].status, files["empty"].status, files["blob"].binary) == ("D", "A", True)
    assert files["sql"].lines == [
        ("-", "-- a/x", 1, None, False),
        ("+", "++ b/y", None, 1, False),
        (" ", "keep\x0c\r", 2, 2, False),
        ("-", "end", 3, None, True),
        ("+", "end", None, 3, False),
    ]
    again = diffs.parse(diffs.render(files.values()))
    assert [(file.path, file.lines) for file in again] == [(file.path, file.lines) for file in files.values()]


def test_any_context_is_what_git_would_give_and_hunks_keep_their_numbers(git_diff):
    random = Random(1)
    before, after = {}, {}
    for name in map(str, range(60)):
        rows = [f"def f{at}():" if at % 9 == 0 else f"    v = {at}" for at in range(random.choice([1, 4, 9, 120]))]
        edits = [random.choices([[row], [], [row, f" +{row}"], [f" *{row}"]], [40, 1, 1, 1])[0] for row in rows]
        before[name] = "\n".join(rows) + random.choice(["\n", ""])
        after[name] = "\n".join(row for edit in edits for row in edit) + random.choice(["\n", "\n", ""])
    diff = git_diff(before, after)
    plain = diffs.parse(diff())
    whole = [file if hunks.is_whole(file) else hunks.whole(file, before[file.path]) for file in plain]
    for context in (0, 3, 10, 20):
        fitted = [hunks.narrowed(file, context) for file in whole]
        assert diffs.render(fitted) == without_blobs(diff(context))
        for file, stored in zip(fitted, plain, strict=True) if context else ():
            numbers = {line.new: at for at, hunk in enumerate(stored.hunks) for line in hunk.lines if line.new}
            assert numbers.items() <= hunks.hunk_numbers(file, "new").items()


def change(path, text, old="pass"):
    lines = [diffs.Line("-", old, 1, None), *(diffs.Line("+", row, None, 1) for row in text.split("\n"))]
    return diffs.FileDiff(path, hunks=[diffs.Hunk(1, 1, "", lines)])


@pytest.mark.parametrize(
    ("path", "one", "other", "same"),
    [
        ("a.py", "if x:\n    f(a, b)", 'if x:  # why\n\n  """Doc."""\n  f(\n a,\n b)', True),
        ("a.py", "if x:\n    f()\n    g()", "if x:\n    f()\ng()", False),
        ("a.py", "s = 'a # b'", "s = 'a # c'", False),
        ("a.py", "s = 'a b'", "s = 'a  b'", False),
        ("a.py", "x = a // b", "x = a // c", False),
        ("a.js", "f(a); // one", "/* two\n */ f( a );", True),
        ("a.js", "u = 'x://a'", "u = 'x://b'", False),
        ("a.c", "a++ + b", "a + ++b", False),
        ("a.yml", "a:\n  b: 1", "# note\na:\n\n  b: 1 ", True),
        ("a.yml", "a:\n  b: 1", "a:\nb: 1", False),
    ],
)
def test_entries_agree_apart_from_comments_and_layout(path, one, other, same):
    changes = {"one": [change(path, one)], "other": [change(path, other)]}
    assert same_change.agreeing(changes, {"one": [], "other": []}) == ([["one", "other"]] if same else [])


def test_tests_do_not_count_toward_agreement_and_changing_nothing_is_none():
    changes = {
        "one": [change("a.py", "x = 1"), change("test_a.py", "check(1)")],
        "two": [change("a.py", "x = 1"), change("b.py", "pass  # only a comment")],
        "idle": [change("test_a.py", "check(2)")],
        "idler": [change("a.py", "pass  # nothing")],
    }
    assert same_change.agreeing(changes, dict.fromkeys(changes, ("test_a.py",))) == [["one", "two"]]


def test_changed_lines_are_counted_as_they_are_read(git_diff):
    before = {"a.sql": "-- a/x\nkept\nold", "b.bin": b"\0a"}
    diff = git_diff(before, {"a.sql": "++ b/x\nkept\n@@ -1 +1 @@\n", "b.bin": b"\0b", "c": "diff --git a b\n"})()
    read = [line for file in diffs.parse(diff) for line in file.lines if line.kind != " "]
    assert diffs.changed_lines(diff.encode()) == len(read) == 5


def test_a_few_lines_of_the_base_give_the_context_that_git_would(git_diff):
    random = Random(2)
    before, after = {}, {}
    for name in map(str, range(30)):
        rows = [f"def f{at}():" if at % 50 == 0 else f"    v = {at}" for at in range(300)]
        edits = [random.choices([[row], [], [row, f" +{row}"]], [150, 1, 1])[0] for row in rows]
        before[name], after[name] = "\n".join(rows), "\n".join(row for edit in edits for row in edit)
    diff = git_diff(before, after)
    files = diffs.parse(diff())
    wide = (hunks.extended(it, before[it.path].encode().splitlines(True), hunks.around(it, 20)) for it in files)
    assert diffs.render(hunks.narrowed(file, 20) for file in wide) == without_blobs(diff(20))
