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
