"""`fusion.toml` as people save it and mistype it."""

import pytest

from fusion_cli.doctor.checkup import check_up
from fusion_contracts.errors import BadInput
from fusion_lead.config import read_config

CLEAN = """\
[agents.mine]
kind = "command"
command = ["./agent.sh", "--für"]
timeout = 60

[judges.gpt]
kind = "model"
model = "openai:some-model"

[tournament]
candidates = ["mine"]
jury = ["gpt"]
integrators = [{ agent = "mine" }]

[gate.checks]
unit = { run = "pytest", junit = "unit.xml" }
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "fusion.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "fusion.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_windows_line_ends_and_encodings_change_nothing(read, tmp_path, encoding):
    config = read(CLEAN.replace("\n", "\r\n"), encoding)
    assert config == read(CLEAN)
    assert config.agents["mine"].command == [str(tmp_path / "agent.sh"), "--für"]


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("timeout", "timout", "line 4: .*`timeout`"),
        ("[tournament]", "[tornament]", "line 10: .*`tournament`"),
        ("junit =", "junitxml =", "line 16: .*`junit`"),
        ("agent = ", "agnet = ", "line 13: .*`agent`"),
        ('"command"\n', '"claude_code"\n', "line 2: .*claude-code"),
        ('["gpt"]', '["gtp"]', "line 12: .*`gpt`"),
        ('["gpt"]', '"gpt"', "line 12: .*list"),
        ("60", "60s", "line 4: .*without a unit"),
        ("60", "-1", "line 4: .*timeout"),
        ('"model"', "\u201cmodel\u201d", "line 7: .*curly quotes"),
        ("openai:", "opnai:", "line 8: .*`openai`"),
        ("[gate.checks]", '[gate]\ncross = "pytest"\n[gate.checks]', "line 16: .*{files}"),
        ("[gate.checks]", "[gate]\nprotected = ['ci\\']\n[gate.checks]", "line 16: .*broken pattern"),
        ('kind = "model"', 'kind = "model"\nvars = { ACME_TOKEN = "x7Zq81Lp0w" }', "line 8: .*ACME_TOKEN.* secret"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_the_fix(read, right, wrong, said):
    with pytest.raises(BadInput, match=f"fusion.toml, {said}"):
        read(CLEAN.replace(right, wrong))


def test_doctor_fails_an_agent_that_demands_a_proxy_which_it_cannot_have(read, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(tmp_path / "home"))
    read('[agents.mine]\nkind = "command"\ncommand = ["true"]\nproxy = true\nenv = ["NOT_SET_HERE"]\n')
    found = [row for subject, row in check_up(tmp_path, None, offline=True) if subject == "agent mine"]
    assert [row.status for row in found] == ["warn", "FAIL"]
    assert "proxy = true" in found[1].text
