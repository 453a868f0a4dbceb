"""Issues are read from loopback stand-ins for the documented APIs of GitHub and GitLab."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fusion_cli.inputs.issues import read_issue
from fusion_cli.inputs.words import read_words
from fusion_contracts.errors import BadInput

TEXT = "---\r\nhidden: secrets\r\n---\r\nIt subtracts."
TOKENS = {"GITHUB_TOKEN": "for-github", "GITLAB_TOKEN": "for-gitlab"}
ISSUES = {
    "/api/v3/repos/team/calc/issues/7": {"number": 7, "title": "Add is off", "body": TEXT},
    "/api/v3/repos/team/calc/issues/8": {"number": 8, "title": "Only a title", "body": None},
    "/api/v4/projects/team%2Fmaths%2Fcalc/issues/7": {"iid": 7, "title": "Add is off", "description": TEXT},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"] or self.headers["PRIVATE-TOKEN"])
        self.send_response(301 if self.server.moved_to else 200 if self.path in ISSUES else 404)
        self.send_header("Location", self.server.moved_to + self.path)
        self.end_headers()
        self.wfile.write(json.dumps(ISSUES.get(self.path, {"message": "Not Found"})).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def forges():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    for server in servers:
        server.tokens, server.moved_to, server.url = [], "", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("path", "token"),
    [
        ("/team/calc/issues/7", "for-github"),
        ("/team/maths/calc/-/issues/7", "for-gitlab"),
        ("/team/maths/calc/-/work_items/7", "for-gitlab"),
    ],
)
def test_a_token_goes_to_the_host_that_it_is_for_and_no_other(forges, path, token):
    own, other = forges
    environ = TOKENS | {"GITHUB_API_URL": f"{own.url}/api/v3", "GITLAB_HOST": own.url}
    assert read_issue(f"{own.url}{path}#note_1", environ) == f"Add is off\n\n{TEXT}\n\n{own.url}{path}"
    read_issue(other.url + path, environ)
    read_issue(other.url + path, TOKENS)
    own.moved_to = other.url
    read_issue(own.url + path, environ)
    assert (own.tokens, other.tokens) == ([f"Bearer {token}"] * 2, [None] * 3)


def test_an_issue_sets_no_front_matter(forges):
    words = read_words(f"{forges[0].url}/team/calc/issues/7")
    assert (words.hidden, words.settings.hidden) == (None, None)
    assert "hidden: secrets\n---\nIt subtracts." in words.text
    assert read_words(f"{forges[0].url}/team/calc/issues/8").text.startswith("Only a title")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/team/calc/issues/9", "404 for team/calc#9.*No token was sent"),
        ("/team/calc/pull/7", "not an issue's"),
        ("/team/../calc/issues/7", "not an issue's"),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause(forges, path, said):
    with pytest.raises(BadInput, match=said):
        read_issue(forges[0].url + path, TOKENS)
