"""What every sandbox must do. `degraded` keeps the limits and the clean environment, and isolates nothing."""

import os
import socket
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from fusion_contracts.errors import BadInput
from fusion_runtime.system.retry import Stopped
from fusion_runtime.worker.sandbox import Command
from fusion_workspace.sandbox.choose import open_sandbox
from support.project import until
from support.sandboxes import EVERY, ISOLATING, environ_for, running, sandbox_for

every = pytest.mark.parametrize("isolation", EVERY)
isolating = pytest.mark.parametrize("isolation", ISOLATING)


@pytest.fixture
def run(isolation, tmp_path):
    """Runs a shell line, or a list of words."""
    (tmp_path / "job").mkdir()
    sandbox = sandbox_for(isolation, [tmp_path / "lent" / "hidden"], SERVICE_SECRET="hush", HTTPS_PROXY="http://proxy")

    def run(line, stop=None, **options):
        argv = ["/bin/sh", "-c", line] if isinstance(line, str) else line
        options = {"timeout": 120, "network": "loopback", **options}
        return sandbox.run(Command(argv, tmp_path / "job", tmp_path / "home", **options), stop or threading.Event())

    return run


def python(source, *args):
    return [sys.executable, "-IS", "-c", source, *args]


@every
def test_bytes_and_the_exit_status_come_back(run, tmp_path):
    data = bytes(range(256)) * 2000
    outcome = run("tee copy; echo oops >&2; exit 3", stdin=data)
    assert (outcome.exit_code, outcome.stdout, outcome.stderr, outcome.exceeded) == (3, data, b"oops\n", None)
    assert (tmp_path / "job" / "copy").read_bytes() == data
    assert run(["no-such-program"]).exit_code == 127


@every
def test_a_command_has_a_private_home_and_none_of_the_services_variables(run, tmp_path):
    def variables(**options):
        return dict(line.split("=", 1) for line in run(["env"], **options).stdout.decode().splitlines())

    seen = variables(env={"GIVEN": "$(one) two"})
    run(["sh", "-c", "touch ~/mine"])
    assert seen["GIVEN"] == "$(one) two" and (tmp_path / "home/mine").exists()
    assert not {"SERVICE_SECRET", "HTTPS_PROXY"} & set(seen)
    assert variables(network="host")["HTTPS_PROXY"] == "http://proxy"
    assert run('touch "$HOME/a" "$TMPDIR/b"').exit_code == 0


@isolating
def test_only_what_is_lent_can_be_read_and_only_its_own_folders_written(run, tmp_path):
    files = [tmp_path / name for name in ("lent/open", "lent/hidden/file", "elsewhere/file")]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("text")
    lent = {"read": [tmp_path / "lent"]}
    assert [run(f"cat {file}", **lent).stdout for file in files] == [b"text", b"", b""]
    for file in files:
        run(f"echo changed > {file}; touch {file}.new", **lent)
    assert [(file.read_text(), file.with_suffix(".new").exists()) for file in files] == [("text", False)] * 3


@isolating
def test_a_link_left_by_one_command_lends_nothing_to_the_next(run, tmp_path):
    (tmp_path / "secret").write_text("text")
    run(f"ln -s {tmp_path / 'secret'} link")
    assert run(["cat", str(tmp_path / "job" / "link")], read=[tmp_path / "job" / "link"]).stdout == b""


@isolating
def test_the_services_environment_cannot_be_read_through_proc(run):
    assert b"PATH=" in run("cat /proc/self/environ").stdout
    assert run(f"cat /proc/{os.getpid()}/environ").stdout == b""


SERVES_ITSELF = """
import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
"""
CONNECTS = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 10)"


@pytest.mark.parametrize(
    ("isolation", "asked", "given"),
    [
        ("bubblewrap", "none", "none"),
        ("bubblewrap", "loopback", "loopback"),
        ("bubblewrap", "host", "host"),
        ("landlock", "none", "none"),
        ("landlock", "loopback", "loopback"),
        ("landlock", "host", "host"),
        ("degraded", "none", "host"),
    ],
)
def test_a_command_reaches_exactly_the_network_that_its_outcome_states(run, asked, given):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        outside = run(python(CONNECTS, str(ours.getsockname()[1])), network=asked)
    own = run(python(SERVES_ITSELF), network=asked)
    assert (outside.network, outside.exit_code == 0, own.exit_code == 0) == (given, given == "host", given != "none")


@every
@pytest.mark.parametrize(
    ("line", "limit", "phrase"),
    [
        ("sleep 60", {"timeout": 0.2}, "the time limit of 0.2 s"),
        (
            python("import time; held = b'x' * (96 << 20); time.sleep(60)"),
            {"memory_mb": 48},
            "the memory limit of 48 MB",
        ),
        ("for n in 1 2 3 4 5 6 7 8 9; do sleep 60 & done; wait", {"processes": 4}, "the limit of 4 processes"),
        ("head -c 4000000 /dev/zero; sleep 60", {"flood_bytes": 1 << 20}, "the output limit of 1 MiB"),
    ],
    ids=["time", "memory", "processes", "output"],
)
def test_a_limit_ends_the_command_and_is_named(run, line, limit, phrase):
    outcome = run(line, **limit)
    assert (outcome.exit_code, outcome.exceeded) == (None, phrase)


def test_a_workers_memory_caps_a_command_and_when_it_is_full_only_the_greedy_one_is_ended(tmp_path):
    sandbox, stop = sandbox_for("landlock", FUSION_MEMORY_MB="200"), threading.Event()

    def hold(name, megabytes, then):
        (folder := tmp_path / name).mkdir()
        source = f"import os, time\nheld = b'x' * ({megabytes} << 20)\nopen('full', 'w')\n{then}"
        return sandbox.run(Command(python(source), folder, folder / "home", 60, "none"), stop)

    assert hold("alone", 250, "time.sleep(60)").exceeded == "the memory limit of 200 MB"
    with ThreadPoolExecutor() as threads:
        modest = threads.submit(hold, "modest", 60, "while os.path.exists('full'): time.sleep(0.05)")
        until((tmp_path / "modest" / "full").exists)
        assert hold("greedy", 150, "time.sleep(60)").exceeded.startswith("the memory limit of 100 MB, its share")
        (tmp_path / "modest" / "full").unlink()
        assert modest.result().exit_code == 0
    with pytest.raises(BadInput, match="FUSION_MEMORY_MB"):
        sandbox_for("landlock", FUSION_MEMORY_MB="8Gi")


@every
def test_long_output_keeps_its_start_and_its_end(run):
    outcome = run("seq 200000", output_bytes=1000)
    assert b"bytes in all" in outcome.stdout
    assert len(outcome.stdout) <= 1000
    assert (outcome.stdout[:4], outcome.stdout[-7:]) == (b"1\n2\n", b"200000\n")


def daemon(marker):
    return f"(setsid sh -c 'touch up; sleep 60; : {marker}' >/dev/null 2>&1 &); until [ -e up ]; do sleep 0.01; done"


@every
def test_a_daemon_does_not_outlive_its_command(run):
    marker = uuid.uuid4().hex
    assert (run(daemon(marker)).exit_code, running(marker)) == (0, [])


@every
def test_stopping_ends_every_descendant(run, tmp_path):
    marker, stop = uuid.uuid4().hex, threading.Event()
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run, daemon(marker) + "; sleep 60", stop)
        until((tmp_path / "job" / "up").exists)
        assert running(marker)
        stop.set()
        with pytest.raises(Stopped):
            outcome.result()
    assert running(marker) == []


@isolating
def test_a_toolchain_under_the_users_home_runs_and_the_rest_of_the_home_stays_shut(isolation, tmp_path):
    home = tmp_path / "user"
    files = {".nvm/versions/v1/bin/tool": '#!/bin/sh\ncat "${0%/*}/../lib/data"', ".nvm/versions/v1/lib/data": "ran"}
    for name, text in (files | {".nvm/.npmrc": "token", ".ssh/key": "key"}).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    (tmp_path / "job").mkdir()
    sandbox = sandbox_for(isolation, HOME=str(home), path=[home / ".nvm/versions/v1/bin"])
    argv = ["sh", "-c", f"tool; cat {home}/.nvm/.npmrc {home}/.ssh/key"]
    outcome = sandbox.run(Command(argv, tmp_path / "job", tmp_path / "home", 120, "none"), threading.Event())
    assert outcome.stdout == b"ran"


def test_the_best_sandbox_is_chosen_and_a_forced_one_is_never_swapped(tmp_path):
    assert open_sandbox(environ_for(""), hidden=[]).isolation == "bubblewrap"
    assert open_sandbox({"PATH": str(tmp_path)}, hidden=[]).isolation == "landlock"
    with pytest.raises(BadInput, match="FUSION_SANDBOX is bubblewrap, but bwrap is not on PATH"):
        open_sandbox({"PATH": str(tmp_path), "FUSION_SANDBOX": "bubblewrap"}, hidden=[])
    with pytest.raises(BadInput, match="Set it to bubblewrap, landlock or degraded"):
        open_sandbox({"FUSION_SANDBOX": "docker"}, hidden=[])


@every
def test_a_unix_socket_fits_in_pytests_tmp_path_and_tmpdir_lasts_between_commands(run):
    deep = "$TMPDIR/pytest-of-somebody/pytest-10/test_a_name_of_thirty_letters_0"
    outcome = run(f'mkdir -p {deep} && cd -P {deep} && echo kept > "$TMPDIR/note" && echo "$PWD/server.sock"')
    path = outcome.stdout.decode().strip()
    assert len(path) < 104 and not os.path.exists(os.path.dirname(path))  # noqa: PTH110, PTH120
    assert run('cat "$TMPDIR/note"').stdout == b"kept\n"
