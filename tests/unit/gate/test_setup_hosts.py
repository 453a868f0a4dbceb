"""What `setup` learns of its hosts, and what the person is told of them."""

import shutil
import socket
import sys

import pytest

from fusion_contracts.settings.gate import GateSettings
from fusion_runtime.system.shape import Misfit, convert
from support.gating import Gate


def test_the_base_starts_cold_until_its_hosts_are_known(tmp_path):
    setup = 'mkdir -p "$HOME/.cache"; echo fetched >> "$HOME/.cache/seen"'
    gate = Gate(tmp_path, {"a": ""}, setup=setup, checks={"show": 'cat "$HOME/.cache/seen"'})
    gate.on_base()
    (noted,) = tmp_path.rglob("hosts")
    shutil.rmtree(noted)  # as after an upgrade, or a change of `hosts`
    assert gate.on_base().checks[0].log == "fetched\n"


def test_a_setup_that_calls_this_machine_directly_is_told_what_to_list(tmp_path, switchboard):
    address = switchboard.url("").removeprefix("http://").rstrip("/")
    files = {"install.sh": f"curl -sS http://{address}/package"}
    broken = Gate(tmp_path, files, setup="sh install.sh", checks={"unit": "true"}).on_base().broken
    assert f'`hosts = ["{address}"]` under [gate]' in broken


def test_setup_may_name_a_server_of_its_own_beside_one_of_the_machine(tmp_path, switchboard):
    with socket.create_server(("127.0.0.1", 0)) as vacated:
        port = vacated.getsockname()[1]
    files = {"own.py": f"import socket; socket.create_server(('127.0.0.1', {port}))"}
    setup = f"{sys.executable} -S own.py http://localhost:{port} && curl -sS {switchboard.url('package')}"
    assert Gate(tmp_path, files, setup=setup, checks={"unit": "true"}).on_base().broken is None
    assert switchboard.calls["package"] == 1


def test_an_address_in_hosts_is_answered_with_examples():
    with pytest.raises(Misfit, match="a host with no scheme or path"):
        convert({"hosts": ["https://corp.example/simple"]}, GateSettings)


@pytest.mark.parametrize(
    ("isolation", "earlier"),
    [
        ("bubblewrap", {"dir": "other"}),
        ("degraded", {"dir": "package"}),
        ("bubblewrap", {"dir": "package", "environ": {"FAIL": "yes"}}),
    ],
    ids=["in another folder", "with no sandbox", "that failed"],
)
def test_an_earlier_setup_that_did_not_show_this_ones_hosts_is_not_relied_on(tmp_path, isolation, earlier):
    """An entry that comes first on its machine has the base set up for it, which also fills the downloads."""
    files = {"other/who": "other\n", "package/who": "base\n"}
    setup = 'test -z "$FAIL" && mkdir -p ~/.cache && cat who >> ~/.cache/seen && echo "$HTTP_PROXY" >> ~/.cache/proxy'
    settings = {"setup": setup, "env": ["FAIL"], "checks": {"show": "cat ~/.cache/seen; head -1 ~/.cache/proxy"}}
    first = Gate(tmp_path / "first", files, isolation, **settings, **{"environ": {"HTTP_PROXY": ""}} | earlier)
    first.on_base()
    gate = Gate(tmp_path / "next", files, dir="package", **settings)
    gate.home = first.home
    *seen, proxy = gate.check({"package/who": "entry\n"}).checks[0].log.splitlines()
    assert seen == ["base", "entry"] and proxy
