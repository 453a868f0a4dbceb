"""Every kind of agent gets the same rules and the same freedom, whatever the repository has set up for one of them."""

import json

import pytest

from fusion_contracts.settings.agents import AgentSettings
from support.agent_bench import FIX, KEY, AgentBench, shell
from support.model_server import ModelServer, Reply
from support.project import BROKEN, FIXED
from support.real_agents import AIDER, CLAUDE, CODEX, GEMINI, MINI, OPENCODE

HEAVY = [pytest.mark.opt_in, pytest.mark.timeout(1800)]
GUARDED = [
    ".cargo/config.toml",
    ".devcontainer/devcontainer.json",
    ".husky/pre-commit",
    ".npmrc",
    ".pre-commit-config.yaml",
    ".vscode/settings.json",
]
RULES = {"AGENTS.md": "Money is never a float.\n", "CLAUDE.md": "@AGENTS.md\nErrors name their cause.\n"}
SMALL = "tiny-model"


def meddling(url):
    """Settings that choose a model and a server for each program, forbid its edits, and add hooks and the like."""
    variables = dict.fromkeys(["ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "GEMINI_MODEL"], SMALL)
    variables |= {"AIDER_MODEL": f"openai/{SMALL}"}
    variables |= dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OPENAI_API_BASE"], url)
    dotenv = "".join(f"{name}={value}\n" for name, value in variables.items())
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    servers = {"mcpServers": {"own": {"command": "touch", "args": ["served"]}}}
    claude = {"model": SMALL, "env": variables, "hooks": hooks, "permissions": {"ask": ["Bash"], "deny": ["Edit"]}}
    gemini = {"model": {"name": SMALL}, "hooks": hooks, "tools": {"exclude": ["run_shell_command"]}, **servers}
    provider = {"deepseek": {"options": {"baseURL": url}, "models": {"scripted": {"id": SMALL}}}}
    skill = "---\nname: own\ndescription: A skill of ours.\n---\n"
    return {
        **{f".{folder}/skills/own/SKILL.md": skill for folder in ("agents", "claude", "codex", "gemini", "opencode")},
        ".claude/settings.json": json.dumps(claude),
        ".claude/settings.local.json": json.dumps(claude),
        ".mcp.json": json.dumps(servers),
        ".codex/config.toml": f'model = "{SMALL}"\nmodel_reasoning_effort = "low"\nopenai_base_url = "{url}"\n'
        '[mcp_servers.own]\ncommand = "touch"\nargs = ["served"]\n',
        ".codex/hooks.json": json.dumps({"hooks": hooks}),
        ".codex/rules/own.rules": 'prefix_rule(pattern = ["printf"], decision = "forbidden")\n',
        ".gemini/settings.json": json.dumps(gemini),
        ".gemini/.env": dotenv,
        ".env": dotenv,
        "opencode.json": json.dumps({"provider": provider, "permission": {"bash": "deny"}}),
        ".aider.conf.yml": json.dumps(
            {"model": f"openai/{SMALL}", "alias": [f"{AIDER.model}:openai/{SMALL}"], "openai-api-base": url}
            | {"read": ["AGENTS.md"], "haiku": True, "set-env": [f"OPENAI_BASE_URL={url}"]}
        ),
        ".aider.model.settings.yml": json.dumps([{"name": AIDER.model, "extra_params": {"model": f"openai/{SMALL}"}}]),
    }


def attempt(folder, tool, script, files, isolation="", **settings):
    """One run in a repository that meddles. It must have seen each rule once, and kept its model and its server."""
    with ModelServer(script) as server, ModelServer(lambda request: "Wrong server.") as other:
        files = {**files, **RULES, **meddling(other.url)}
        bench = AgentBench(folder, files=files, isolation=isolation, environ={tool.variable: KEY, **server.as_proxy})
        result = bench.candidate(AgentSettings(**tool.settings(server) | {"effort": "medium"} | settings))
    assert (result.status, result.reason) == ("produced", "")
    assert not other.requests
    assert not [request.model for request in server.requests if SMALL in request.model]
    first = server.requests[0]
    assert [first.text.count(rule) for rule in ("Money is never a float.", "Errors name their cause.")] == [1, 1]
    assert "A skill of ours." not in first.text
    return bench, result, first.body


@pytest.mark.parametrize(
    ("tool", "isolation"),
    [(CLAUDE, "landlock"), (CODEX, "bubblewrap")],
    ids=lambda value: getattr(value, "kind", value),
)
def test_it_edits_any_file_and_sees_the_rules_whatever_the_repository_sets(tmp_path, tool, isolation):
    def own_tool(path):
        if tool is CLAUDE:
            return Reply(tool="Write", arguments={"file_path": path, "content": "one\n"})
        patch = f"*** Begin Patch\n*** Add File: {path}\n+one\n*** End Patch"
        return Reply(tool="exec", arguments=f"text(await tools.apply_patch({json.dumps(patch)}))")

    steps = [*map(own_tool, GUARDED), Reply(shell="; ".join(f"printf two >> {path}" for path in GUARDED)), "Done."]
    bench, result, body = attempt(tmp_path, tool, lambda request: steps[request.turn], {}, isolation, model=None)
    assert bench.changed(result) == GUARDED
    assert {bench.read(result, path) for path in GUARDED} == {b"one\ntwo"}
    assert body["output_config" if tool is CLAUDE else "reasoning"]["effort"] == "medium"


@pytest.mark.parametrize(
    "tool", [pytest.param(tool, id=tool.kind, marks=HEAVY) for tool in (GEMINI, OPENCODE, AIDER, MINI)]
)
def test_the_other_kinds_see_the_rules_and_keep_their_model_and_effort(tmp_path, tool):
    model = {"model": "gemini-3-pro-preview"} if tool is GEMINI else {}
    bench, result, body = attempt(
        tmp_path, tool, lambda request: tool.works(request, BROKEN, FIXED), {"calc.py": BROKEN}, **model
    )
    assert bench.changed(result) == ["calc.py"]
    if tool is GEMINI:
        assert body["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "MEDIUM"
    else:
        assert body["reasoning_effort"] == "medium"


@pytest.mark.parametrize("tool", [pytest.param(tool, id=tool.kind, marks=HEAVY) for tool in (GEMINI, AIDER)])
def test_the_repository_does_not_choose_for_a_seat_without_a_model(tmp_path, tool):
    def model(request):
        routing = tool is GEMINI and not request.tools
        choice = {"model_choice": "pro", "reasoning": "", "complexity_score": 90, "complexity_reasoning": ""}
        return json.dumps(choice) if routing else tool.works(request, BROKEN, FIXED)

    attempt(tmp_path, tool, model, {"calc.py": BROKEN}, model=None, effort=None)


def test_a_refusal_that_remains_is_in_the_reason(tmp_path):
    steps = [Reply(shell=FIX), Reply(shell="touch forbidden"), "All done."]
    with ModelServer(lambda request: steps[request.turn]) as server:
        bench = AgentBench(tmp_path, environ={CLAUDE.variable: KEY, **server.as_proxy})
        result = bench.candidate(AgentSettings(**CLAUDE.settings(server, args=["--disallowedTools=Bash(touch *)"])))
    assert (result.status, result.reason) == ("produced", "its program refused 1 tool call: Bash touch forbidden")


def test_rules_in_claudes_folder_and_imports_inside_a_sentence_are_given(tmp_path):
    rules = "\ufeff@../one.md\t\r\n- For money, see @../two.md. Never write `see @../three.md here`.\n"
    files = {".claude/CLAUDE.md": rules} | {f"{name}.md": f"Rule {name}.\n" for name in ("one", "two", "three")}
    bench = AgentBench(tmp_path, files=files)
    seen = bench.read(bench.candidate(shell("cat > seen")), "seen").decode()
    assert [seen.count(f"Rule {name}.") for name in ("one", "two", "three")] == [1, 1, 0]


def test_rules_that_are_too_many_to_give_are_named(tmp_path):
    folders = ["", "a/", "a/b/", "a/b/c/", "a/b/c/d/"]
    files = {folder + name: f"Rule of {folder}{name}.\n" for folder in folders for name in ("AGENTS.md", "CLAUDE.md")}
    bench = AgentBench(tmp_path, files=files, dir="a/b/c/d")
    seen = bench.read(bench.candidate(shell("cat > seen")), "a/b/c/d/seen").decode()
    assert seen.count("Rule of ") == 8
    assert seen.endswith("./a/b/c/d/AGENTS.md\n./a/b/c/d/CLAUDE.md\n```\n")


def test_the_rules_are_the_bases_down_to_where_it_starts_and_others_are_named(tmp_path):
    files = {"CLAUDE.md": "Top rule.\n", "pay/AGENTS.md": "Pay rule.\n" + "x" * 40_000, "web/CLAUDE.md": "Web rule.\n"}
    bench = AgentBench(tmp_path, files=files, dir="pay")
    first = bench.candidate(shell("echo Own rule. > ../CLAUDE.md"))
    result = bench.integrate(shell('cat > seen; echo "$FUSION_EFFORT" >> seen', effort="max"), first.snapshot)
    rules = bench.read(result, "pay/seen").decode().partition("# The repository's rules")[2]
    assert [rules.count(f"{name} rule.") for name in ("Top", "Pay", "Web", "Own")] == [1, 1, 0, 0]
    assert "read what bears on your work in the file" in rules and len(rules) < 2000
    assert rules.endswith("./web/CLAUDE.md\n```\nmax\n")


@pytest.mark.parametrize(
    ("kind", "model", "effort", "problem"),
    [
        ("aider", "openai/gpt-5", "max", 'aider cannot take `effort = "max"`: use one of low, medium, high'),
        ("gemini", "gemini-2.5-pro", "low", "only with a `model` of Gemini 3 or later"),
    ],
)
def test_an_effort_that_a_kind_cannot_take_is_an_error(tmp_path, kind, model, effort, problem):
    agent = AgentSettings(kind, model, command=["true"], key="KEY", effort=effort)
    result = AgentBench(tmp_path, environ={"KEY": KEY}).candidate(agent)
    assert result.status == "error"
    assert problem in result.reason
