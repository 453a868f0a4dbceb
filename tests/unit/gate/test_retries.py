"""A flake, a rival or a fault of ours never fails an entry. Its own faults still do."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fusion_cli.local.servers import free_port
from fusion_contracts.errors import Broken
from support.gating import BUGGY, FIXED, QUICK, QUICK_CALC, Gate
from support.project import until
from support.sandboxes import ISOLATING

RIGHT = {"calc.py": FIXED}
# Without isolation a command can count its runs in a file.
TALLY = "echo >> {0}/runs; export RUN=$(wc -l < {0}/runs)"


def runs_in(folder):
    return len((folder / "runs").read_text())


@pytest.mark.parametrize(("bad", "retries", "flaky"), [(1, 1, ["unit"]), (2, 2, ["unit"]), (2, 1, []), (1, 0, [])])
def test_a_new_failure_runs_again_in_a_fresh_checkout_with_what_earlier_checks_built(tmp_path, bad, retries, flaky):
    line = f"{TALLY.format(tmp_path)}; test -e set-up -a -e built && mkdir dirt && test $RUN -gt {bad}"
    checks = {"build": "touch built", "unit": {"run": line, "retries": retries}}
    evidence = Gate(tmp_path, {"a": ""}, "degraded", setup="touch set-up", checks=checks).check({"a": "1"}, "qa")
    assert (evidence.status, evidence.flaky) == ("passed" if flaky else "failed", flaky)
    assert (evidence.checks[1].flaky, "Flaky" in str(evidence.notes)) == (bool(flaky), bool(flaky))
    assert runs_in(tmp_path) == 1 + retries


def flaky_gate(folder, bad_runs):
    test = f"import os\ndef test_flaky():\n    assert int(os.environ['RUN']) not in {bad_runs}\n"
    check = QUICK | {"run": f"{TALLY.format(folder)}; {QUICK['run']}"}
    return Gate(folder, QUICK_CALC | {"tests/test_flaky.py": test}, "degraded", checks={"unit": check})


def test_a_failure_that_the_base_had_gets_no_second_chance(tmp_path):
    evidence = flaky_gate(tmp_path, []).check({"calc.py": BUGGY + "\n"})
    assert (evidence.status, runs_in(tmp_path)) == ("failed", 3)  # twice on the base


@pytest.mark.parametrize(("bad_runs", "status"), [([1, 3], "passed"), ([2, 3], "passed"), ([1, 3, 4], "failed")])
def test_a_flake_on_the_base_is_not_red_so_it_is_retried_and_never_excused(tmp_path, bad_runs, status):
    evidence = flaky_gate(tmp_path, bad_runs).check(RIGHT)
    assert (evidence.status, evidence.fixed, evidence.shared) == (status, [0], [])


@pytest.mark.parametrize(
    ("condition", "status", "flaky"),
    [("$RUN != 1", "passed", ["setup"]), ("$RUN = 0", "error", []), ("! -s a", "failed", [])],
)
def test_a_failing_setup_is_the_entrys_fault_only_if_it_lasts_and_spares_the_base(tmp_path, condition, status, flaky):
    setup = f"{TALLY.format(tmp_path)}; test {condition}"
    evidence = Gate(tmp_path, {"a": ""}, "degraded", setup=setup, checks={"unit": "true"}).check({"a": "1"})
    assert (evidence.status, evidence.flaky) == (status, flaky)


def test_a_port_that_a_rival_holds_fails_no_entry_even_with_no_retries(tmp_path):
    serve = f"""\
import os, socket, time
def wait(name):
    open(name, "w").close()
    while os.path.exists(name):
        time.sleep(0.01)
try:
    server = socket.create_server(("127.0.0.1", {free_port()}))
except OSError:
    wait("clash")
    raise
if open("name").read() == "rival":
    wait("holding")
"""
    checks = {"web": {"run": "python -IS tests/serve.py", "retries": 0}}
    gate = Gate(tmp_path, {"tests/serve.py": serve}, "landlock", checks=checks)
    entries = [gate.entry({"name": name}) for name in ("rival", "right")]

    def made(name):
        return until(lambda: next(gate.home.glob(f"work/*/work-*/checkout/{name}"), None))

    with ThreadPoolExecutor(2) as threads:
        rival = threads.submit(gate.check, entries[0])
        holding = made("holding")
        right = threads.submit(gate.check, entries[1])
        made("clash").unlink()
        with pytest.raises(TimeoutError):  # it waits to be alone
            right.result(0.5)
        holding.unlink()
    assert [(one.result().status, one.result().flaky) for one in (rival, right)] == [
        ("passed", []),
        ("passed", ["web"]),
    ]


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize(
    ("line", "entry", "cause"),
    [
        ("no-such-program", {"a": "1"}, "`no-such-program` is not found"),
        ("test -s a && no-such-program", {"a": "1"}, "`no-such-program` is not found"),
        ("./misspelt.sh", {"a": "1"}, "`./misspelt.sh` is not found"),
        ("python -IS -m no_such_runner", {"a": "1"}, "`no_such_runner` is not found"),
        ("python -IS misspelt.py", {"a": "1"}, "`misspelt.py` is not found"),
        ("node misspelt.js", {"a": "1"}, "`misspelt.js` is not found"),
        ("sh misspelt.sh", {"a": "1"}, "`misspelt.sh` is not found"),
        ("./tool", {"tool": None}, None),
        ("./tool", {"tool": "#!/bin/sh\nno-such-program\n"}, None),
    ],
)
def test_a_program_that_qa_lacks_is_our_fault_unless_the_entry_brought_that_about(
    tmp_path, isolation, line, entry, cause
):
    checks = {"e2e": {"run": line, "stage": "qa", "retries": 0}}
    evidence = Gate(tmp_path, {"a": "", "tool": "#!/bin/sh\n"}, isolation, checks=checks).check(entry, "qa")
    assert evidence.status == ("error" if cause else "failed")
    assert (cause or "status 127") in evidence.problems[0]


def test_a_work_folder_that_vanishes_is_our_fault(tmp_path):
    check = {"run": "touch up; while [ -e up ]; do sleep 0.01; done; false", "retries": 0}
    gate = Gate(tmp_path, {"a": ""}, "landlock", checks={"unit": check})
    with ThreadPoolExecutor(1) as thread:
        gating = thread.submit(gate.check, {"a": "1"})
        until(lambda: list(gate.home.glob("work/*/work-*/checkout/up")))
        next(gate.home.glob("work/*/work-*")).rename(tmp_path / "gone")
        shutil.rmtree(tmp_path / "gone")
        with pytest.raises(Broken, match="vanished"):
            gating.result()


def test_an_entry_that_deletes_the_module_which_qa_runs_is_to_blame(tmp_path):
    checks = {"e2e": {"run": "python -S -m shop", "stage": "qa", "retries": 0}}
    assert Gate(tmp_path, {"shop.py": ""}, checks=checks).check({"shop.py": None}, "qa").status == "failed"
