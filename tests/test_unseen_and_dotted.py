from fusion_cli.inputs.unseen import visible
from fusion_workspace.project.secrets import in_file


def test_what_an_issue_hides_is_removed():
    assert visible("a<!-- b\nc -->d\u200b\U000e0041\u200d `<!-- e -->`\n<!-- f") == "ad `<!-- e -->`\n"


def test_short_and_dotted_values_are_secrets_but_hosts_are_not():
    found, _ = in_file("SMTP_PW=Tr0ub4dor\nMAPS=pk.eyJ1Ijoiab.x7Zq81Lp\nHOST=db1.example.com\nZONE=Etc/GMT0\n")
    assert set(found) == {"Tr0ub4dor", "pk.eyJ1Ijoiab.x7Zq81Lp"}
