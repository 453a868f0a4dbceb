"""A loopback server that sandboxed scripts call, so that a test can count them and hold them."""

import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Switchboard:
    def __init__(self):
        self.calls = Counter()
        self._held = {}
        lock, board = threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                name = self.path[1:]
                with lock:
                    board.calls[name] += 1
                    count = board.calls[name]
                if name in board._held:
                    board._held[name].wait(300)
                with suppress(OSError):  # the caller may have been ended meanwhile
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(str(count).encode())

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def host(self):
        """What to list in `hosts`."""
        return f"127.0.0.1:{self._server.server_port}"

    def url(self, name):
        return f"http://{self.host}/{name}"

    def call(self, name):
        """A line of a script. Its value is how many such calls there have been."""
        return f"count = int(call({self.url(name)!r}))\n"

    def hold(self, name):
        self._held[name] = threading.Event()

    def release(self, name):
        self._held[name].set()

    def close(self):
        for held in self._held.values():
            held.set()
        self._server.shutdown()
        self._server.server_close()
