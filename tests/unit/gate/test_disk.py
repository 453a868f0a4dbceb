"""`disk_mb`, the machine's memory, and the folders that jobs leave."""

import os
import threading

import pytest

from fusion_cli.local.machine import with_memory
from fusion_cli.local.variables import variables_for
from fusion_cli.main import main
from fusion_contracts.settings.config import Config
from fusion_runtime.worker.context import Scratch
from fusion_runtime.worker.sandbox import Command
from support.sandboxes import EVERY, ISOLATING, sandbox_for

LIMIT = "the disk limit of 4 MB (`disk_mb`)"
FILL = "head -c 8M /dev/urandom"


def run(isolation, folder, line):
    command = Command(["/bin/sh", "-c", line], folder, folder / "home", 30, "none", disk_mb=4)
    return sandbox_for(isolation).run(command, threading.Event())


@pytest.mark.parametrize("isolation", EVERY)
@pytest.mark.parametrize(
    "line",
    [
        f"{FILL} > big",
        f'{FILL} > "$HOME/big"; sleep 60',
        f'{FILL} > "$TMPDIR/big"; sleep 60',
        f"exec 3> gone; rm gone; {FILL} >&3; sleep 60",
    ],
    ids=["and exits", "home", "temp", "deleted"],
)
def test_a_command_that_writes_too_much_is_ended(isolation, line, tmp_path):
    outcome = run(isolation, tmp_path, line)
    assert (outcome.exit_code, outcome.exceeded) == (None, LIMIT)


@pytest.mark.parametrize("isolation", ISOLATING)
def test_shared_memory_counts(isolation, tmp_path):
    name = f"/dev/shm/fusion-test-{os.getpid()}"
    try:
        assert run(isolation, tmp_path, f"exec 3> {name}; {FILL} >&3; sleep 60").exceeded == LIMIT
    finally:
        if os.path.lexists(name):
            os.unlink(name)  # noqa: PTH108


def test_the_checkout_and_a_neighbours_files_do_not_count_and_links_count_once(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "large").write_bytes(os.urandom(8 << 20))
    line = f"head -c 3M /dev/urandom > a; ln a b; ln -s .. up; {FILL} > ../neighbour; sleep 0.3"
    assert run("degraded", own, line).exit_code == 0


def test_counting_does_not_pass_for_the_commands_reading(tmp_path):
    (folder := tmp_path / "unread").mkdir()
    os.utime(folder, (0, 0))
    assert run("degraded", tmp_path, f"{FILL} > unread/big").exceeded == LIMIT
    assert folder.stat().st_atime == 0


def test_local_jobs_share_no_more_than_the_machine_has_and_up_passes_its_settings_on():
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    assert 0 < int(with_memory({})["FUSION_MEMORY_MB"]) < machine
    given = {"FUSION_MEMORY_MB": "900", "FUSION_RETENTION_DAYS": "3"}
    for service in ("gate", "lead"):
        assert variables_for(service, Config(), with_memory(given)) == given


def test_gc_removes_a_dead_jobs_folder_and_leaves_a_living_one(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(tmp_path))
    monkeypatch.delenv("FUSION_SERVER", raising=False)
    living = Scratch(tmp_path / "work")
    (tmp_path / "work" / "job-dead" / "checkout").mkdir(parents=True)
    assert main(["gc"]) == 0
    assert list((tmp_path / "work").iterdir()) == [living.path]
    living.remove()
