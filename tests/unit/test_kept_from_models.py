import pytest

from fusion_cli.inputs.unseen import visible
from fusion_contracts.errors import BadInput
from fusion_lead.config import read_config
from fusion_workspace.project.secrets import in_file


def test_what_an_issue_hides_is_removed():
    assert visible("a<!-- b\nc -->d\u200b\U000e0041\u200d `<!-- e -->`\n<!-- f") == "ad `<!-- e -->`\n"


def test_short_and_dotted_values_are_secrets_but_hosts_are_not():
    found, _ = in_file("SMTP_PW=Tr0ub4dor\nMAPS=pk.eyJ1Ijoiab.x7Zq81Lp\nHOST=db1.example.com\nZONE=Etc/GMT0\n")
    assert set(found) == {"Tr0ub4dor", "pk.eyJ1Ijoiab.x7Zq81Lp"}


def test_a_typed_token_is_refused_without_being_repeated(tmp_path):
    path = tmp_path / "fusion.toml"
    text = '[gate.checks.unit]\nrun = "true"\nvars = {{ DB_PASSWORD = "{}" }}\n'
    path.write_text(text.format("postgres"))
    read_config(path, check_names=False)
    path.write_text(text.format("x7Zq81Lp0w"))
    with pytest.raises(BadInput, match="DB_PASSWORD") as refusal:
        read_config(path, check_names=False)
    assert "x7Zq81Lp0w" not in str(refusal.value)
