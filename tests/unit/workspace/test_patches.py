"""`--patch` reads patches as tools write them."""

import codecs

import pytest

from fusion_candidate_runner.service import handle
from fusion_contracts.messages.jobs import ApplyPatch
from support.agent_bench import AgentBench

LINES = "".join(f"line {number}\n" for number in range(1, 21))
CHANGED = LINES.replace("line 10\n", "ten\n").encode()
HUNK = "@@ -7,7 +7,7 @@\n line 7\n line 8\n line 9\n-line 10\n+ten\n line 11\n line 12\n line 13\n"
BARE = "--- a/src/list.txt\n+++ b/src/list.txt\n" + HUNK
GIT = "diff --git a/src/list.txt b/src/list.txt\nindex 1234567..89abcde 100644\n" + BARE
MAIL = (
    "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\nFrom: T <t@example.com>\n"
    "Subject: [PATCH] Ten\n\n- a list\n---\n src/list.txt | 2 +-\n\n" + GIT + "-- \n2.39.5\n\n"
)
PATCHES = {
    "as git writes it": (GIT, ""),
    "no git header": (BARE, ""),
    "a leading blank line": ("\n" + GIT, ""),
    "mail": (MAIL, ""),
    "no prefixes, and times": ("--- src/list.txt\t2024-01-01 10:00\n+++ src/list.txt\t2024-01-02 10:00\n" + HUNK, ""),
    "wrong line numbers": (GIT.replace("-7,7 +7,7", "-2,7 +2,7"), ""),
    "counts too low": (GIT.replace("-7,7 +7,7", "-7,3 +7,3"), "recounted"),
    "counts too high": (GIT.replace("-7,7 +7,7", "-7,9 +7,12"), "recounted"),
    "drifted context": (GIT.replace(" line 7\n", " line seven\n"), "src/list.txt"),
    "no last newline": (GIT[:-1], "newline"),
    "a BOM": (codecs.BOM_UTF8 + GIT.encode(), "byte order mark"),
    "UTF-16": (GIT.encode("utf-16"), "UTF-16"),
    "UTF-16 with no mark": (GIT.encode("utf-16-be"), "UTF-16"),
    "CRLF": (GIT.replace("\n", "\r\n"), "CRLF"),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return AgentBench(tmp_path_factory.mktemp("patches"), files={"src/list.txt": LINES})


def applied(bench, patch):
    data = patch.encode() if isinstance(patch, str) else patch
    return handle(ApplyPatch(bench.ticket, bench.base, bench.store.put("trees", data)), bench._bench())


@pytest.mark.parametrize("form", PATCHES)
def test_each_form_gives_the_same_tree_and_a_repair_is_told(bench, form):
    patch, repair = PATCHES[form]
    result = applied(bench, patch)
    assert (result.status, bench.changed(result)) == ("produced", ["src/list.txt"]), result.reason
    assert bench.read(result, "src/list.txt") == CHANGED
    assert repair in result.reason.partition("the patch was repaired: ")[2] if repair else result.reason == ""


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        (GIT.replace("-line 10", "-line ten"), "patch does not apply"),
        (GIT.replace("list.txt", "gone.txt"), "src/gone.txt: does not exist"),
        ("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n", "not a path inside the repository"),
        ("--- /dev/null\n+++ b/.git/hooks/pre-commit\n@@ -0,0 +1 @@\n+x\n", ".git/hooks"),
        (GIT.encode("utf-16") + b"!", "byte 0x21 is not UTF-16"),
        ("I have fixed it.\n", "diff"),
    ],
)
def test_one_that_cannot_be_applied_fails_with_the_reason(bench, patch, reason):
    result = applied(bench, patch)
    assert (result.status, result.snapshot) == ("failed", None)
    assert reason in result.reason
