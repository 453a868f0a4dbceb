"""The real agent programs, each from its maker's package, in front of a scripted model on loopback."""

import json
import os
import re
import shlex
from contextlib import contextmanager
from dataclasses import dataclass

from support import tools
from support.agent_bench import KEY
from support.model_server import ModelServer, Reply
from support.project import BROKEN, FIXED, entry_by
from support.sandboxes import environ_for


@dataclass(frozen=True)
class Tool:
    kind: str
    package: str
    program: str
    variable: str
    model: str | None
    path: str = ""  # what its `base_url` ends in
    priced: bool = False  # whether that model has a price

    def installed(self):
        if "==" not in self.package:
            return tools.npm_tool(self.package, self.program)
        return tools.pip_tool(self.package, self.program)

    def settings(self, server, **more):
        model = {"model": self.model} if self.model else {}
        return (
            {"kind": self.kind, "command": [str(self.installed())], "base_url": server.url + self.path} | model | more
        )

    def works(self, request, old, new, report=None):
        """The model's next reply on its way to turning calc.py from `old` to `new`, and filing a report."""
        if self.kind == "aider":
            edit = f"calc.py\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n" if old != new else ""
            return Reply(edit + (f"\nFUSION_REPORT: {json.dumps(report)}" if report else ""))
        filing = f'; printf %s {shlex.quote(json.dumps(report))} > "$FUSION_REPORT"' if report else ""
        return self.runs(request, f"printf %s {shlex.quote(new)} > calc.py{filing}")

    def runs(self, request, command):
        if request.tools and not request.turn:
            return Reply(shell=command)
        return Reply(shell="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT") if self.program == "mini" else Reply("Done.")


CLAUDE = Tool(
    "claude-code", "@anthropic-ai/claude-code@2.1.358", "claude", "ANTHROPIC_API_KEY", "claude-opus-4-5", "", True
)
CODEX = Tool("codex", "@openai/codex@0.177.3", "codex", "OPENAI_API_KEY", None, "/v1", True)
GEMINI = Tool("gemini", "@google/gemini-cli@0.72.0", "gemini", "GEMINI_API_KEY", "gemini-2.5-pro", "", True)
OPENCODE = Tool("opencode", "opencode-ai@1.19.5", "opencode", "DEEPSEEK_API_KEY", "deepseek/scripted", "/v1")
AIDER = Tool("aider", "aider-chat==0.86.2", "aider", "OPENAI_API_KEY", "openai/gpt-4o", "/v1", True)
MINI = Tool(
    "mini-swe-agent", "mini-swe-agent==2.4.6 litellm==1.81.10", "mini", "OPENAI_API_KEY", "openai/gpt-4o", "/v1", True
)


DOCSTRING = '    """Return the sum."""\n'
DOCUMENTED = "def add(a, b):\n" + DOCSTRING + "    return sum([a, b])\n"
FINALS = ["def add(a, b):\n" + DOCSTRING + f"    return {total}\n" for total in ("a + b", "b + a")]
PRESERVED = {"graft": "G1", "status": "preserved", "reason": ""}
_ROUNDABOUT = re.compile(r"\+ +return (?!a \+ b)")


def _verdict(prompt):
    """A scripted judge that reads its prompt: it likes `a + b` best, and then a docstring."""
    diffs = dict(re.findall(r"^## Entry (\w+)$(.*?)^gate: ", prompt, re.MULTILINE | re.DOTALL))
    criteria = re.search(r"every criterion exactly once: (.*)\.", prompt)[1].split(", ")
    documented = {label for label, diff in diffs.items() if DOCSTRING in diff}
    ranking = sorted(diffs, key=lambda label: (bool(_ROUNDABOUT.search(diffs[label])), label not in documented))

    def marks(label):
        return [{"id": name, "satisfied": name != "G1" or label in documented, "reason": "Read."} for name in criteria]

    return {
        "assessments": [{"label": label, "criteria": marks(label), "findings": []} for label in diffs],
        "ranking": ranking,
        "recommendation": {"action": "ship", "label": ranking[0], "reason": "The plainest."},
        "grafts": [
            {"label": label, "path": "calc.py", "line": 2, "side": "new", "text": "It has a docstring."}
            for label in documented
        ],
    }


# How this machine reaches its package indexes, which `setup` may need.
_INDEXES = re.compile(r"PIP_(INDEX_URL|CERT)|(?i:npm_config_registry|https?_proxy)|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS")


@contextmanager
def model_for_claude(project, command):
    """A clean environment with `claude` and a dummy key, for `fusion init` to find. The model runs this command."""

    def model(request):
        if "every criterion exactly once" in request.text:
            return json.dumps(_verdict(request.text))
        return CLAUDE.runs(request, "printf ok > fusion-probe.txt" if "fusion-probe.txt" in request.text else command)

    for folder in ("user", "bin"):
        (project.folder / folder).mkdir()
    (project.folder / "bin/claude").symlink_to(CLAUDE.installed())
    with ModelServer(model) as server:
        project.env = {name: value for name, value in os.environ.items() if _INDEXES.fullmatch(name)} | {
            "PATH": environ_for("", path=[project.folder / "bin"])["PATH"],
            "HOME": str(project.folder / "user"),
            "FUSION_HOME": str(project.home),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": server.url,
            "NO_PROXY": "127.0.0.1",
        }
        yield


def play_tournament(project, first, second):
    """Both tools compete and both integrate. The second's docstring must end up in the first's solution."""
    players = {tool.kind: tool for tool in (first, second)}

    def model(request):
        tool = players.get(request.headers.get("x-seat"))
        if tool is None:
            return json.dumps(_verdict(request.text))
        if "You are the integrator" not in request.text:
            return tool.works(request, BROKEN, FIXED if tool is first else DOCUMENTED)
        assert "It has a docstring." in request.text
        assert ("sum([a, b])" in request.text) == (tool is first), "only the full view shows the losing entry"
        return tool.works(request, FIXED, FINALS[tool is second], {"dispositions": [PRESERVED]})

    with ModelServer(model) as server:
        (home := project.folder / "user").mkdir()
        keys = dict.fromkeys([first.variable, second.variable, "OPENAI_API_KEY", "ANTHROPIC_API_KEY"], KEY)
        project.env = {"PATH": environ_for("")["PATH"], "HOME": str(home), "FUSION_HOME": str(project.home)}
        project.env |= keys | server.as_proxy
        project.config["agents"] = {
            kind: tool.settings(server, headers={"X-Seat": kind}) for kind, tool in players.items()
        }
        project.config["judges"] = {
            "gpt": {"kind": "model", "model": "openai:gpt-5", "base_url": server.url + "/v1"},
            "opus": {"kind": "model", "model": "anthropic:claude-opus-4-5", "base_url": server.url},
        }
        integrators = [{"agent": first.kind}, {"agent": second.kind, "view": "citations"}]
        project.tournament(candidates=list(players), jury=["gpt", "opus", "gpt"], integrators=integrators, qa="opus")
        view = project.run()

    assert view["state"] == "ready"
    assert view["isolation"] in ("bubblewrap", "landlock")
    finals = [entry_by(view, kind, round=1) for kind in players]
    assert [(entry["status"], entry["gate"]["status"]) for entry in view["entries"]] == [("produced", "passed")] * 4
    assert [(final["dispositions"], final["refuted"]) for final in finals] == [([PRESERVED], None)] * 2
    assert view["grafts"][0]["entry"] == entry_by(view, second.kind, round=0)["id"]
    assert view["selected"]["entry"] == finals[0]["id"]
    assert [(jury["stage"], jury["agreement"]) for jury in view["juries"][:2]] == [
        ("pass1", "unanimous"),
        ("pass2", "unanimous"),
    ]
    assert "+" + DOCSTRING in project.fusion("diff", view["run"]).stdout

    submissions = [one for entry in view["entries"] for one in entry["submissions"]]
    assert all(one["models"] and not one["held_key"] for one in submissions), "each played through the proxy"
    judged = [request for request in server.requests if "x-seat" not in request.headers]
    assert sorted(request.wire for request in judged) == ["anthropic"] * 3 + ["chat"] * 4
    tokens = sum(view["usage"][role]["input_tokens"] for role in ("candidates", "integrators"))
    assert tokens == 100 * (len(server.requests) - len(judged))
    assert view["cost"]["integrators"] is not None
    assert not [path for path in project.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
