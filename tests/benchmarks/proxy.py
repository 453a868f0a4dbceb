"""What the model proxy adds to a streamed reply's first byte, and its memory beside the reply's size.

    python tests/benchmarks/proxy.py

The client, the proxy and a scripted server each have a process of their own, on loopback.
"""

import http.client
import json
import multiprocessing
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.corpus import print_table
from fusion_agents.program.preset import Key, ModelAccess
from fusion_agents.proxy.server import Proxy
from fusion_contracts.settings.agents import AgentSettings
from fusion_runtime.worker.meter import Meter

REQUESTS, PROMPT = 300, "x" * 50_000
START = b'data: {"type":"message_start","message":{"model":"claude-opus-4-5","usage":{"input_tokens":9}}}\n\n'
DELTA = b'data: {"type":"content_block_delta","delta":{"text":"%s"}}\n\n' % (b"y" * 945)
END = b'data: {"type":"message_delta","usage":{"input_tokens":9,"output_tokens":9}}\n\n'


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        start, piece, end = START, DELTA * 50, END
        if not asked["stream"]:
            start, piece, end = b'{"text":"', b"y" * 50_000, b'","usage":{"input_tokens":9,"output_tokens":9}}'
        for chunk in (start, *[piece] * (20 * asked["megabytes"]), end, b""):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


def model(pipe):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    pipe.send(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


def proxy(pipe, url):
    agent, access, meter = AgentSettings("claude-code", base_url=url), ModelAccess(Key("KEY", "dummy")), Meter()
    with Proxy(agent, access, {}, meter, threading.Event()) as serving:
        pipe.send((serving.url, serving.token))
        while pipe.recv():
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
            pipe.send((peak / 1024, meter.since(0)[-1].whole))


def started(target, *args):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=target, args=(theirs, *args), daemon=True).start()
    return ours


def first_byte(connection, token, megabytes=0, stream=True):
    body = json.dumps({"prompt": PROMPT, "megabytes": megabytes, "stream": stream}).encode()
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, {"x-api-key": token})
    response = connection.getresponse()
    assert response.status == 200 and response.read(1)
    waited = time.perf_counter() - began
    while response.read(1 << 16):
        pass
    return waited * 1000


def main():
    direct = started(model).recv()
    pipe = started(proxy, direct)
    url, token = pipe.recv()
    plain, proxied = (http.client.HTTPConnection(each.removeprefix("http://")) for each in (direct, url))
    pairs = []
    for _ in range(REQUESTS):
        pairs.append((first_byte(plain, token), first_byte(proxied, token)))
        time.sleep(0.005)
    added = [through - straight for straight, through in pairs]
    row = (f"{each:.1f} ms" for each in (median(added), quantiles(added, n=20)[-1], added[0]))
    print_table(("Added to the first byte, median", "95th percentile", "A job's first request"), tuple(row))
    rows = []
    for megabytes in (1, 10, 500):
        for stream in (True, False):
            first_byte(proxied, token, megabytes, stream)
            pipe.send(True)
            peak, metered = pipe.recv()
            rows.append((f"{megabytes} MB", "events" if stream else "one JSON string", f"{peak:.0f} MiB", metered))
    pipe.send(False)
    print_table(("Reply", "Form", "The proxy's peak memory so far", "Metered"), *rows)


if __name__ == "__main__":
    main()
