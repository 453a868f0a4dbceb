"""The retry loops, the file locks and the removal of folders that the services share."""

import asyncio
import threading

import pytest

from fusion_contracts.errors import Unavailable
from fusion_runtime.system.files import remove_tree
from fusion_runtime.system.locks import locked
from fusion_runtime.system.retry import Stopped, outage, retry, retry_async


def failing(*errors):
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "done"

    return call


def in_a_thread(call, policy):
    return retry(call, policy, threading.Event())


def in_a_coroutine(call, policy):
    return asyncio.run(retry_async(lambda: asyncio.to_thread(call), policy))


@pytest.mark.parametrize("loop", [in_a_thread, in_a_coroutine])
def test_a_call_is_repeated_until_its_policy_gives_up(loop):
    def policy(error):
        return 0 if isinstance(error, Unavailable) else None

    assert loop(failing(Unavailable("away"), Unavailable("away")), policy) == "done"
    with pytest.raises(ValueError, match="lasting"):
        loop(failing(Unavailable("away"), ValueError("lasting")), policy)


def test_a_stop_ends_the_wait_and_not_the_first_try():
    stop = threading.Event()
    stop.set()
    assert retry(failing(), outage(), stop) == "done"
    with pytest.raises(Stopped):
        retry(failing(Unavailable("away")), outage(), stop)


def test_readers_share_a_lock_and_keep_a_writer_out_until_they_leave(tmp_path):
    path, stop = tmp_path / "new" / "lock", threading.Event()
    stop.set()
    with locked(path, shared=True), locked(path, shared=True, patience=0):
        with pytest.raises(BlockingIOError), locked(path, patience=0.05):
            pass
        with pytest.raises(Stopped), locked(path, stop=stop):
            pass
    with locked(path, patience=0) as file:
        assert file.writable()


def test_a_folder_is_removed_however_deep_or_closed_and_no_link_is_followed(tmp_path):
    (kept := tmp_path / "kept").mkdir(mode=0o500)
    (folder := tmp_path / "gone").mkdir()
    (folder / "link").symlink_to(kept)
    for _ in range(1100):
        (folder := folder / "d").mkdir()
    (tmp_path / "gone/d").chmod(0)
    remove_tree(tmp_path / "gone")
    assert list(tmp_path.iterdir()) == [kept]
    assert kept.stat().st_mode & 0o777 == 0o500
