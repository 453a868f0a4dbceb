"""A stand-in for the three calls of GitHub's REST API that a pull request takes, over a bare repository."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "dummy-token"


class GitHub(ThreadingHTTPServer):
    """It serves `team/calc`."""

    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare, self.pulls, self.url = bare, [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, sent):
        match method, path.removeprefix("/repos/team/calc"):
            case "GET", "":
                return 200, {"default_branch": "main"}
            case "GET", "/pulls":
                return 200, [pull for pull in self.pulls if query["head"] == [f"team:{pull['head']}"]]
            case "POST", "/pulls":
                errors = [{"field": side, "code": "invalid"} for side in ("head", "base") if not self._has(sent[side])]
                if any(pull["head"] == sent["head"] for pull in self.pulls):
                    errors.append({"code": "custom", "message": "A pull request already exists"})
                if errors:
                    return 422, {"message": "Validation Failed", "errors": errors}
                self.pulls.append(
                    sent | {"state": "open", "html_url": f"{self.url}/team/calc/pull/{len(self.pulls) + 1}"}
                )
                return 201, self.pulls[-1]
        return 404, {"message": "Not Found"}

    def _has(self, branch):
        return not subprocess.run(["git", "show-ref", "-q", f"refs/heads/{branch}"], cwd=self.bare).returncode


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, body = 401, {"message": "Bad credentials"}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, body = self.server.answer(self.command, url.path, parse_qs(url.query), sent)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass
