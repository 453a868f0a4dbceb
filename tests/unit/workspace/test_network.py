"""The closed network, in both sandboxes. Every server here is the test's own, on loopback."""

import os
import socket
import sys
import threading
from contextlib import closing

import pytest

from fusion_runtime.worker.sandbox import Command, Exits
from fusion_workspace.sandbox.choose import open_sandbox
from fusion_workspace.sandbox.network import hosts
from fusion_workspace.sandbox.network.hosts import Server
from support.switchboard import Switchboard

DIRECT = "import socket; socket.create_connection(('127.0.0.1', {})).sendall(b'GET /direct HTTP/1.0\\r\\n\\r\\n')"
THROUGH_THE_PROXY = """
import http.client, os
proxy = http.client.HTTPConnection(os.environ['http_proxy'].removeprefix('http://'))
{}
print(proxy.getresponse().status)
"""
OWN_SERVERS = """
import asyncio, socket, subprocess, sys
for family, bound, called in ((socket.AF_INET, '127.0.0.1', 'localhost'), (socket.AF_INET, '0.0.0.0', '127.0.0.1')):
    server = socket.create_server((bound, 0), family=family)
    port = server.getsockname()[1]
    subprocess.run([sys.executable, '-Sc', f'import socket; socket.create_connection(({called!r}, {port})).send(b"x")'])
    assert server.accept()[0].recv(1) == b'x'
async def many():
    server = await asyncio.start_server(lambda _, writer: writer.write(b'y'), '127.0.0.1', 0)
    calls = [asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(40)]
    return [await reader.read(1) for reader, _ in await asyncio.gather(*calls)]
assert asyncio.run(many()) == [b'y'] * 40
"""
# As a container's default filter does, this refuses pidfd_getfd to the launcher and all below it.
IN_A_CONTAINER = """
import ctypes, struct
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 438), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
libc, word = ctypes.CDLL(None), ctypes.c_long
libc.prctl(38, word(1), word(0), word(0), word(0))
assert libc.prctl(22, word(2), struct.pack('QQ', 4, ctypes.addressof(code)), word(0), word(0)) == 0
"""


@pytest.fixture(params=["bubblewrap", "landlock"])
def run(request, tmp_path):
    def run(source, exits=None, **variables):
        sandbox = open_sandbox({"PATH": os.environ["PATH"], "FUSION_SANDBOX": request.param, **variables}, hidden=[])
        command = Command(
            [sys.executable, "-S", "-c", source], tmp_path, tmp_path / "home", 60, "loopback", exits=exits
        )
        return sandbox.run(command, threading.Event())

    return run


@pytest.fixture
def port(switchboard):
    return Server.of(switchboard.url("")).port


@pytest.mark.parametrize("exits", [None, Exits([], public=True)])
def test_a_server_of_this_machine_is_out_of_reach(run, switchboard, port, exits):
    assert b"ConnectionRefusedError" in run(DIRECT.format(port), exits).stderr
    assert not switchboard.calls


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', address)",
        "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, address)",
        "socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', address[1]))",
        "socket.socket().connect(('0.0.0.0', address[1]))",
    ],
)
def test_there_is_no_way_round_connect(run, attempt):
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(stream.getsockname())
        assert run(f"import socket; address = {stream.getsockname()}; print('tried'); {attempt}").stdout == b"tried\n"
        for server, take in ((stream, stream.accept), (datagrams, lambda: datagrams.recv(1))):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_a_job_reaches_its_own_servers(run):
    outcome = run(OWN_SERVERS)
    assert (outcome.exit_code, outcome.network) == (0, "loopback"), outcome.stderr


def test_a_client_that_obeys_the_proxy_still_reaches_them(run):
    source = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(('0.0.0.0', 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in ('localhost', '127.0.0.1', '0.0.0.0'):
    urllib.request.urlopen(f'http://{host}:{server.server_port}').read()
"""
    outcome = run(source, Exits([]))
    assert outcome.exit_code == 0, outcome.stderr


def test_it_does_in_a_container_too(tmp_path, port):
    outcomes = []

    def confined():  # a filter belongs to a thread, and to what that starts
        exec(IN_A_CONTAINER, {})
        sandbox = open_sandbox({"PATH": os.environ["PATH"], "FUSION_SANDBOX": "landlock"}, hidden=[])
        for source in (OWN_SERVERS, DIRECT.format(port)):
            command = Command([sys.executable, "-S", "-c", source], tmp_path, tmp_path / "home", 60, "loopback")
            outcomes.append(sandbox.run(command, threading.Event()).exit_code)

    thread = threading.Thread(target=confined)
    thread.start()
    thread.join()
    assert outcomes == [0, 1]


def test_a_listed_port_answers_directly_and_through_the_proxy(run, switchboard, port):
    exits = Exits([f"localhost:{port}"])
    asking = f"proxy.request('GET', '{switchboard.url('plain')}'); proxy.getresponse().read(); proxy.close()\n"
    asking += f"proxy.set_tunnel('127.0.0.1', {port}); proxy.request('GET', '/tunnel')"
    direct = f"import urllib.request; urllib.request.urlopen('{switchboard.url('direct')}').read()"
    assert run(direct + THROUGH_THE_PROXY.format(asking), exits).stdout == b"200\n"
    assert (dict(switchboard.calls), exits.refused) == ({"direct": 1, "plain": 1, "tunnel": 1}, set())


@pytest.mark.parametrize("public", [False, True])
def test_the_proxy_refuses_an_unlisted_port_and_notes_it(run, switchboard, port, public):
    exits = Exits(["localhost", "*.example.invalid"], public=public)
    assert run(THROUGH_THE_PROXY.format(f"proxy.request('GET', '{switchboard.url('x')}')"), exits).stdout == b"403\n"
    assert (exits.refused, dict(switchboard.calls)) == ({f"127.0.0.1:{port}"}, {})


def test_the_workers_own_proxy_is_the_way_out_and_the_command_does_not_learn_its_password(run, monkeypatch):
    monkeypatch.setattr(hosts, "addresses_of", lambda server: [])
    with closing(Switchboard()) as theirs:
        address = theirs.url("").replace("//", "//user:secret@")
        asking = "assert 'secret' not in str(os.environ); proxy.request('GET', 'http://a.corp.invalid/x')"
        assert run(THROUGH_THE_PROXY.format(asking), Exits(["*.corp.invalid"]), http_proxy=address).stdout == b"200\n"
        assert list(theirs.calls) == ["ttp://a.corp.invalid:80/x"]


@pytest.mark.parametrize(
    ("pattern", "url", "listed"),
    [
        ("pypi.org", "https://PyPI.org./simple", True),
        ("pypi.org", "https://pypi.org:8443", False),
        ("*.corp.example", "http://a.b.corp.example", True),
        ("*.corp.example", "http://evilcorp.example", False),
        ("[::1]:5432", "http://localhost:5432", True),
    ],
)
def test_a_pattern_names_a_host_and_its_port(pattern, url, listed):
    assert hosts.is_listed(Server.of(url), Exits([pattern])) == listed


@pytest.mark.parametrize(
    ("address", "if_listed", "otherwise"),
    [
        ("192.0.2.1", True, True),
        ("10.1.2.3", True, False),
        ("::ffff:10.1.2.3", True, False),
        ("127.0.0.1", False, False),
        ("169.254.0.1", False, False),
    ],
)
def test_where_a_name_may_lead(address, if_listed, otherwise):
    server = Server("name.example", 443)
    assert [hosts.may_lead_to(server, address, listed=each) for each in (True, False)] == [if_listed, otherwise]
