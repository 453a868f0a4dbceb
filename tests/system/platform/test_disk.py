"""The store grows by a repository's changes, caches keep to their cap, and retention keeps what receipts need."""

import os
import random
import shutil
import subprocess

import pytest

from fusion_contracts.errors import BadInput
from fusion_runtime.system import caches
from fusion_runtime.system.locks import locked
from support.hosted import HostedLead
from support.project import FIXED, until, writes

BULK = random.Random(1).randbytes(300_000).hex()
LINES = "\n".join(BULK[at : at + 60] for at in range(0, len(BULK), 60))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_new_base_is_stored_as_its_change_and_retention_leaves_a_receipt_that_verifies(project):
    looks = (
        "import subprocess\nprint(subprocess.getoutput('git cat-file --batch-all-objects --batch | grep -ac GONE'))\n"
    )
    project.agent("good", looks + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["good"], jury=["fair"])
    home, old = project.folder / "fusion-home", []
    for files in ({"bulk.txt": LINES, "old.txt": "GONE"}, {"bulk.txt": LINES + "\nmore", "old.txt": ""}):
        project.commit(files)
        old.append(project.run())
    assert size_of(home / "store/trees") < 400_000, "two whole packs are twice that"
    assert ["1" in project.fusion("log", it["run"], "good").stdout.splitlines() for it in old] == [True, False]

    first, second = (view["run"] for view in old)
    project.fusion("reject", first, "--reason", "no")
    assert "Nothing to free" in project.fusion("gc", "--retention-days", "1").stdout
    project.fusion("gc", "--retention-days", "1e-9")
    shutil.rmtree(home / "cache")
    project.fusion("checkout", second, project.folder / "out")  # it is still open, and needs the first's pack
    assert (project.folder / "out/bulk.txt").read_text() == LINES + "\nmore"
    subprocess.run(["git", "fsck", "--strict"], cwd=project.folder / "out", check=True)

    project.fusion("ship", second, "--approve", old[1]["selected"]["commit"])
    diff = project.fusion("diff", second).stdout
    project.fusion("gc", "--retention-days", "1e-9")
    shutil.rmtree(home / "cache")
    assert size_of(home / "store/trees") < 10_000
    for run in (first, second):
        project.fusion("export", run, project.folder / run)
        project.fusion("verify", project.folder / run)
    assert (project.folder / second / "selected.diff").read_text() == diff
    assert "freed by `fusion gc`" in project.fusion("checkout", second, project.folder / "late", status=3).stderr
    assert "freed by `fusion gc`" in project.fusion("retry", first, status=None).stderr


def test_a_lead_offers_a_base_only_to_those_who_sent_it(tmp_path, monkeypatch):
    hosted = HostedLead(tmp_path)
    try:
        project = hosted.project
        project.env |= {"FUSION_SERVER": hosted.url, "FUSION_TOKEN": "payments"}
        project.tournament(candidates=["good"], jury=["fair"])
        project.commit({"bulk.txt": LINES})
        project.run()
        project.commit({"bulk.txt": "first\n" + LINES})
        run = project.run("--idempotency-key", "k")["run"]
        assert project.run("--idempotency-key", "k")["run"] == run
        new, old = hosted.http("payments", "GET", "/v1/uploads/bases").json()["bases"]
        assert (new["earlier"], old["earlier"]) == ([old["pack"]], [])
        assert len(hosted.store.get("trees", new["pack"])) < 1000
        monkeypatch.setenv("FUSION_CACHE_MB", "1")
        cache = project.folder / "lead/cache"
        for folder in cache.glob("bases-v1/*/"):
            (folder / "ballast").write_bytes(bytes(1 << 20))
        until(lambda: caches.trim(cache) or len(list(cache.glob("bases-v1/*/"))) == 1, 20)  # no ended job holds one
        assert hosted.http("search", "GET", "/v1/uploads/bases?project=payments").status_code == 403
        path = f"/v1/uploads/trees/{old['pack']}"
        assert hosted.http("both", "PUT", path, content=hosted.store.get("trees", old["pack"])).is_success
        for name, offered in (("payments", [old]), ("search", [])):
            assert hosted.http("both", "GET", f"/v1/uploads/bases?project={name}").json() == {"bases": offered}
    finally:
        hosted.close()


def test_the_cache_sheds_what_was_used_longest_ago_and_nothing_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_CACHE_MB", "4")
    names = ["bases-v1/held", "setups/old", "downloads/v1-old", "packed-v1/only", "bases-v1/old"]
    names += ["bases-v1/kept", "setups/new", "downloads/v1-new"]
    for name in names:
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "data").write_bytes(os.urandom(800_000))
    hold = caches.Hold(tmp_path / names[0])
    hold.until_removed(tmp_path / "job/git")
    caches.release_under(tmp_path / "another")
    for age, name in enumerate(names):
        os.utime(tmp_path / name, (age, age))
    caches.trim(tmp_path)
    assert [name for name in names if not (tmp_path / name).exists()] == [names[1], names[2], names[4]]
    assert size_of(tmp_path) == 4_000_000
    caches.release_under(tmp_path / "job")
    monkeypatch.setenv("FUSION_CACHE_MB", "1")
    caches.trim(tmp_path)
    assert not (tmp_path / names[0]).exists()


def test_the_cache_keeps_four_sets_of_downloads_and_no_draft_that_a_killed_process_left(tmp_path):
    names = [f"downloads/v1-{age}" for age in range(6)] + ["bases-v1/busy.draft-a", "bases-v1/killed.draft-b"]
    for age, name in enumerate(names):
        (tmp_path / name).mkdir(parents=True)
        os.utime(tmp_path / name, (age, age))
    with locked(tmp_path / "bases-v1/busy.lock"):
        caches.trim(tmp_path)
    assert [name for name in names if (tmp_path / name).exists()] == names[2:7]


@pytest.mark.parametrize("text", ["4G", "0", "-1", "1.5"])
def test_a_bad_cap_is_refused_by_name(monkeypatch, text):
    monkeypatch.setenv("FUSION_CACHE_MB", text)
    with pytest.raises(BadInput, match="FUSION_CACHE_MB"):
        caches.cap()
