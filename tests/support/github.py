"""Stand-ins for the calls that shipping makes to GitHub's and GitLab's REST APIs, over a bare repository."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "dummy-token"


class GitHub(ThreadingHTTPServer):
    """It serves `team/calc`."""

    refusal = "Bad credentials"

    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare, self.pulls, self.url = bare, [], f"http://127.0.0.1:{self.server_port}"
        self.tokens, self.moved_to = [], None  # each request's Authorization; where it redirects them all
        self.comments, self.resolved, self.writers = [], set(), {"maintainer"}
        self.limited = {}  # logins about whom a question meets the rate limit, with the status
        self.fork_of = None  # what `me/calc` is a fork of
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, sent):
        match method, path.removeprefix("/repos/team/calc"):
            case "GET", "/repos/me/calc":
                return 200, {"default_branch": "main", "parent": self.fork_of and {"full_name": self.fork_of}}
            case "GET", "/pulls/1/reviews":
                return 200, []
            case "GET", "/pulls/1/comments" | "/issues/7/comments":
                return 200, self.page(self.comments, query)
            case "GET", "/issues/7":
                return 200, {"title": "Add is off", "body": "It subtracts.", "comments": len(self.comments)}
            case "GET", asked if found := re.fullmatch(r"/collaborators/(.+)/permission", asked):
                if found[1] in self.limited:
                    return self.limited[found[1]], {"message": "API rate limit exceeded"}
                return 200, {"permission": "write" if found[1] in self.writers else "read"}
            case "POST", "/graphql":
                firsts = [{"nodes": [{"fullDatabaseId": str(number)}]} for number in self.resolved]
                threads = {"nodes": [{"isResolved": True, "comments": first} for first in firsts]}
                threads["pageInfo"] = {"hasNextPage": False}
                return 200, {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}
            case "GET", "":
                return 200, {"default_branch": "main"}
            case "GET", "/pulls":
                found = [pull for pull in self.pulls if query["head"][0] in (pull["head"], f"team:{pull['head']}")]
                return 200, list(map(_as_answered, found))
            case "POST", "/pulls":
                errors = [{"field": side, "code": "invalid"} for side in ("head", "base") if not self._has(sent[side])]
                if any((pull["head"], pull["state"]) == (sent["head"], "open") for pull in self.pulls):
                    errors.append({"code": "custom", "message": "A pull request already exists"})
                if errors:
                    return 422, {"message": "Validation Failed", "errors": errors}
                number = len(self.pulls) + 1
                address = f"{self.url}/team/calc/pull/{number}"
                self.pulls.append(sent | {"state": "open", "number": number, "html_url": address, "merged_at": None})
                return 201, _as_answered(self.pulls[-1])
            case "PATCH", one if pull := next((p for p in self.pulls if one == f"/pulls/{p['number']}"), None):
                pull |= sent
                return 200, _as_answered(pull)
        return 404, {"message": "Not Found"}

    def end(self, *, merged):
        self.pulls[-1] |= {"state": "closed", "merged_at": "2025-01-01T00:00:00Z" if merged else None}

    def page(self, items, query):
        size, number = int(query["per_page"][0]), int(query["page"][0])
        return items[size * (number - 1) : size * number]

    def _has(self, branch):
        if branch.startswith("me:"):
            return True
        return not subprocess.run(["git", "show-ref", "-q", f"refs/heads/{branch}"], cwd=self.bare).returncode


def _as_answered(pull):
    return pull | {side: {"ref": pull[side]} for side in ("head", "base")}


class GitLab(GitHub):
    """It serves `org/team/calc`, which is project 7. `pulls` has its merge requests in GitLab's own terms."""

    refusal = "401 Unauthorized"

    def answer(self, method, path, query, sent):
        project = re.fullmatch(r"/api/v4/projects/(?:7|org%2Fteam%2Fcalc)(/.*|)", path)
        match method, project and project[1]:
            case _, None:
                return 404, {"message": "404 Project Not Found"}
            case "GET", "":
                return 200, {"id": 7, "default_branch": "main", "path_with_namespace": "org/team/calc"}
            case "GET", "/merge_requests":
                found = [each for each in self.pulls[::-1] if query["source_branch"] == [each["source_branch"]]]
                return 200, [each for each in found if query.get("state", ["all"])[0] in ("all", each["state"])]
            case "GET", "/merge_requests/1/discussions":
                return 200, self.page(self.comments, query)
            case "GET", "/members/all/1":
                return 200, {"access_level": 30}
            case "GET", "/members/all/2":
                return 200, {"access_level": 20}
            case "POST", "/merge_requests":
                return self._create(sent)
            case "PUT", one if pull := next((p for p in self.pulls if one == f"/merge_requests/{p['iid']}"), None):
                pull |= sent
                return 200, pull
        return 404, {"error": "404 Not Found"}

    def _create(self, sent):
        if missing := [name for name in ("source_branch", "target_branch", "title") if name not in sent]:
            return 400, {"error": f"{missing[0]} is missing"}
        if absent := [name for name in ("source_branch", "target_branch") if not self._has(sent[name])]:
            return 400, {"message": {name: ["does not exist"] for name in absent}}
        for each in self.pulls:
            if (each["source_project_id"], each["source_branch"], each["state"]) == (
                7,
                sent["source_branch"],
                "opened",
            ):
                said = f"Another open merge request already exists for this source branch: !{each['iid']}"
                return 409, {"message": [said]}
        iid = len(self.pulls) + 1
        facts = {"id": 100 + iid, "iid": iid, "state": "opened", "source_project_id": 7, "merged_at": None}
        self.pulls.append(sent | facts | {"web_url": f"{self.url}/org/team/calc/-/merge_requests/{iid}"})
        return 201, self.pulls[-1]

    def end(self, *, merged):
        super().end(merged=merged)
        self.pulls[-1]["state"] = "merged" if merged else "closed"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, body = 401, {"message": self.server.refusal}
        self.server.tokens.append(self.headers["Authorization"] or self.headers["PRIVATE-TOKEN"])
        if self.server.moved_to:
            status = 301
        elif self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, body = self.server.answer(self.command, url.path, parse_qs(url.query), sent)
        self.send_response(status)
        if self.server.moved_to:
            self.send_header("Location", self.server.moved_to + self.path)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *args):
        pass
