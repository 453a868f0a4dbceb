"""`gate.services`: beside each check and agent, and nobody else's."""

import socket
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from fusion_cli.local.servers import free_port
from support.gating import Gate
from support.project import FIXED, entry_by, writes
from support.sandboxes import EVERY, ISOLATING, running

# It answers with the file `id` of its own checkout, and keeps data as a database would.
SERVER = """\
import os, signal, socket, sys
os.mkdir("data")
os.mkdir(os.environ["TMPDIR"] + "/data")
signal.signal(signal.SIGTERM, lambda *_: (open("dump", "w").close(), sys.exit()))
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
for count in range(1000):
    with server.accept()[0] as client:
        open(f"data/{count}", "w").close()
        client.sendall(open("id", "rb").read())
"""
ASK = "import socket, sys\nprint(socket.create_connection(('127.0.0.1', int(sys.argv[1]))).recv(99).decode())\n"
FILES = {"server.py": SERVER, "ask.py": ASK, "id": "base"}
PYTHON = f"{sys.executable} -IS"


def web(port, /, **more):
    return {"web": {"run": f"{PYTHON} server.py {port} $MARK", "ready": f"{PYTHON} ask.py {port}", **more}}


@pytest.fixture
def port():
    return free_port()


@pytest.mark.parametrize("isolation", EVERY)
def test_each_check_has_a_fresh_service_that_is_gone_afterwards(tmp_path, isolation, port):
    mark = uuid.uuid4().hex
    ask = f"{PYTHON} ask.py {port} && ls data"
    checks = {"one": ask, "two": ask, "offline": {"run": "test ! -e data", "network": "none"}}
    evidence = Gate(tmp_path, FILES, isolation, checks=checks, services=web(port, vars={"MARK": mark})).on_base()
    assert evidence.status == "passed"
    assert [check.log.split() for check in evidence.checks] == [["base", "0", "1"], ["base", "0", "1"], []]
    assert not running(mark)


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("fixed", [True, False])
def test_checks_at_once_each_reach_their_own(tmp_path, isolation, port, fixed):
    services = web(port) if fixed else web("$WEB", port="WEB", vars={"AT": "${WEB}"})
    check = {"run": f"{PYTHON} ask.py {port if fixed else '$AT'}", "retries": 0}
    gate = Gate(tmp_path, FILES, isolation, checks={"unit": check}, services=services)
    entries = [gate.entry({"id": name}) for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        assert [evidence.checks[0].log for evidence in pool.map(gate.check, entries)] == ["a\n", "b\n", "c\n"]


@pytest.mark.parametrize("isolation", ISOLATING)
def test_a_service_that_does_not_start_is_an_entrys_fault_only_if_the_bases_does(tmp_path, isolation, port):
    checks = {"unit": {"run": "true", "junit": "unit.xml", "retries": 0}}
    down = {"db": {"run": "echo no space left; exit 3", "ready": "false"}}
    gate = Gate(tmp_path / "down", FILES, isolation, checks=checks, services=down)
    assert "`db` did not start: it exited with status 3. Its log says: no space left" in gate.on_base().broken
    assert gate.check({"id": "a"}).status == "error"

    gate = Gate(tmp_path / "up", FILES, isolation, checks={"unit": {"run": "true", "retries": 0}}, services=web(port))
    evidence = gate.check({"server.py": "1 / 0"})
    assert evidence.status == "failed"
    assert "ZeroDivisionError" in evidence.checks[0].log


def test_one_that_is_never_ready_shows_what_ready_said(tmp_path):
    services = {"db": {"run": "echo up; sleep 99", "ready": "echo no answer; false", "timeout": 0.3}}
    broken = Gate(tmp_path, FILES, checks={"unit": "true"}, services=services).on_base().broken
    assert "not ready after 0.3 s" in broken


def test_the_wait_for_a_service_is_not_the_checks_time(tmp_path):
    services = {"db": {"run": "(sleep 2.5; touch up; sleep 99) &", "ready": "test -e up"}}
    gate = Gate(tmp_path, FILES, checks={"unit": {"run": "test -e up", "timeout": 2}}, services=services)
    assert gate.on_base().status == "passed"


@pytest.mark.parametrize(("network", "why"), [("host", "already answers"), ("loopback", "not ready")])
def test_the_persons_own_server_is_not_taken_for_the_service(tmp_path, network, why):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        ping = f"bash -c '</dev/tcp/127.0.0.1/{theirs.getsockname()[1]}'"
        services = {"db": {"run": "sleep 99", "ready": ping, "timeout": 1}}
        checks = {"unit": {"run": ping, "network": network}}
        assert why in Gate(tmp_path, FILES, "landlock", checks=checks, services=services).on_base().broken


def test_agents_reach_their_own_and_enter_none_of_its_files(project, port):
    project.commit(FILES)
    project.config["gate"] |= {"services": web(port), "setup": "mkdir cluster"}
    service = project.config["gate"]["services"]["web"]
    service["run"] = f"touch cluster/pid; {service['run']}"
    for name in ("one", "two"):
        ask = f"assert os.popen('{PYTHON} ask.py {port}').read().strip() == {name!r}\n"
        project.agent(name, writes({"id": name, "cluster/late": ""}) + ask + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["one", "two"], jury=["fair"])
    view = project.run()
    for name in ("one", "two"):
        diff = project.fusion("diff", view["run"], entry_by(view, name)["id"]).stdout
        assert [line[6:] for line in diff.splitlines() if line.startswith("diff --git")] == [
            "-git a/calc.py b/calc.py",
            "-git a/id b/id",
        ]


def test_an_agent_whose_service_is_down_works_without_it_and_is_told(project):
    project.config["gate"]["services"] = {"db": {"run": "echo no space left; exit 3"}}
    project.config["gate"]["checks"]["unit"]["network"] = "none"
    project.agent("told", "assert 'no space left' in sys.stdin.read()\n" + writes({"calc.py": FIXED}))
    project.judge("fair")
    project.tournament(candidates=["told"], jury=["fair"])
    assert "the service `db` did not start" in entry_by(project.run(), "told")["submissions"][0]["reason"]


def test_a_cross_examined_test_has_the_service_and_gives_no_answer_without_it(tmp_path, port):
    gate = Gate(tmp_path, FILES, cross="sh {files}", services=web(port))
    writer = gate.entry({"id": "a", "tests/test_a.sh": f"{PYTHON} ask.py {port} | grep -qx a"})
    wrong, down = gate.entry({"id": "b"}), gate.entry({"id": "a", "server.py": "1 / 0"})
    [test] = gate.cross(writer, ["tests/test_a.sh"], [wrong, down])
    assert test.informative and test.passes == {writer.commit: True, wrong.commit: False}


@pytest.mark.parametrize("isolation", ISOLATING)
def test_what_a_service_saves_as_it_stops_is_not_there_when_it_next_starts(tmp_path, isolation):
    run = """trap 'touch dump "$TMPDIR/dump"; exit' TERM; touch up; sleep 99 & wait"""
    checks = {"build": 'touch built "$TMPDIR/built"', "list": 'ls; ls "$TMPDIR"'}
    gate = Gate(tmp_path, {"id": ""}, isolation, checks=checks, services={"cache": {"run": run, "ready": "test -e up"}})
    assert gate.on_base().checks[1].log.split() == ["built", "id", "up", "built"]
