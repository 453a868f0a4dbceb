"""`include`, `home` and a check's `env`: they reach what needs them, and nothing that is kept."""

import json
import sys

import pytest

from fusion_cli.repository.private import pack_private
from fusion_cli.repository.repository import Repository
from fusion_contracts.settings.gate import GateSettings
from fusion_workspace.project.secrets import in_file, in_variable
from support.gating import QUICK, QUICK_CALC, Gate
from support.project import FIXED, entry_by, selected_authors, writes

ENV = "DEBUG=true\nPASSWORD=made-up-in-env\n"


@pytest.fixture
def project(project):
    project.commit({".gitignore": ".env\n__pycache__/\n"})
    (project.repo / ".env").write_text(ENV)
    project.judge("fair")
    return project


def holders(project, text):
    """The files that hold the text, among all that Fusion keeps and exports."""
    files = [path for folder in (project.home, project.folder / "out") for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in path.read_bytes()]


def test_they_reach_setup_checks_and_agents_and_nothing_that_is_kept(project):
    (home := project.folder / "home").mkdir()
    (home / ".npmrc").write_text("//localhost/:_authToken=made-up-at-home\n")
    project.env |= {"HOME": str(home), "DB_URL": "made-up-in-variable"}
    project.commit({".worktreeinclude": "\ufeff# local\r\n.env\r\ncalc.py\r\n"})
    show = {"run": "cat .env copied && printenv DB_URL && test ! -e ~/.npmrc", "env": ["DB_URL"]}
    project.config["gate"] |= {"home": ["~/.npmrc"], "setup": "cp ~/.npmrc copied && ! printenv DB_URL"}
    project.config["gate"]["checks"] |= {"show": show, "other": "! printenv DB_URL"}
    careless = "os.system('cat .env copied; cp .env backup; echo A=1 >> .env; rm .gitignore; git add -f .env')\n"
    project.agent("careless", careless + "assert 'DB_URL' not in os.environ\n" + writes({"calc.py": FIXED}))
    project.agent("leaky", "write('settings.py', 'KEY = ' + repr(Path('.env').read_text().split('=')[-1]))")
    project.tournament(candidates=["careless", "leaky"], jury=["fair"])
    view = project.run()
    assert selected_authors(view) == ["careless"]
    assert "settings.py holds a secret" in entry_by(view, "leaky")["submissions"][0]["reason"]
    changed = [line.split("/")[-1] for line in project.fusion("diff", "last").stdout.splitlines() if "diff --" in line]
    assert changed == [".gitignore", "calc.py"]
    project.fusion("export", "last", project.folder / "out")
    assert holders(project, "made-up-") == []
    assert holders(project, "DEBUG=true\\nPASSWORD=[redacted]")

    project.fusion("checkout", "last", project.folder / "tried")
    assert not (project.folder / "tried/.env").exists()


def test_a_retry_takes_the_files_as_they_are_now_and_doctor_has_them_too(project):
    project.config["gate"]["checks"]["env"] = "grep -q DEBUG .env"
    project.agent("good", writes({"calc.py": FIXED}))
    project.tournament(candidates=["good"], jury=["fair"])
    project.run(status=1)
    project.config["gate"] |= {"include": [".env", "absent"], "home": [".no-such-file"]}
    project.config["gate"]["checks"]["unit"]["vars"] |= {"DB_PASSWORD": "made-up-nine", "AUTH_MODE": "disabled"}
    project.write_config()
    retried = project.fusion("retry", "last", "--json")
    assert json.loads(retried.stdout)["state"] == "ready"
    for warning in ("DB_PASSWORD in gate.checks.unit.vars looks like", "name it in `env`", "'absent'", ".no-such-file"):
        assert warning in retried.stderr
    assert "AUTH_MODE" not in retried.stderr

    project.config["gate"]["setup"] = "test -e .env"
    doctor = project.fusion("doctor", "--offline", "--config", project.write_config(), status=None).stdout
    assert "`setup` fails" not in doctor and "DB_PASSWORD" in doctor

    project.config_file.unlink()  # with no settings to read, a child has its parent's files
    (project.repo / ".env").unlink()
    assert json.loads(project.fusion("retry", "last", "--json").stdout)["state"] == "ready"


def test_a_draft_has_them_and_does_not_repeat_them(project):
    project.config["gate"]["include"] = [".env"]
    project.agent("drafter", "report.update(title='Add', criteria=[Path('.env').read_text().split()[-1]])")
    project.tournament(candidates=["drafter"], jury=["fair"])
    project.fusion("draft", "make it add", "--config", project.write_config(), "--output", project.folder / "new.md")
    assert "PASSWORD=[redacted]" in (project.folder / "new.md").read_text()


@pytest.mark.parametrize("name", ["../x", "/etc/passwd", "~", "."])
def test_home_names_only_what_is_inside_the_home(project, name):
    project.config["gate"]["home"] = [name]
    assert "`gate.home` names" in project.fusion(*project.run_args(), status=2).stderr


def test_a_pattern_reaches_into_an_install_only_by_naming_it(project, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(project.home))
    project.commit({".gitignore": "*.pem\n.venv\nenv\nnode_modules\n"})
    installed = [".venv/ca.pem", "env/ca.pem", "env/pyvenv.cfg", "env/bin/python", "node_modules/x/ca.pem"]
    for path in (project.repo / name for name in (*installed, "certs/dev.pem", "node_modules/x/licence")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for pattern, found in (("*.pem", "certs/dev.pem"), ("node_modules/x/licence",) * 2):
        private, _ = pack_private(GateSettings(include=[pattern]), Repository.open(project.repo), tmp_path)
        assert private.included == (found,)


def test_a_value_that_is_common_or_in_the_base_changes_no_log_or_test_name(tmp_path):
    environ = {"A": "true", "B": "test", "C": "test_calc", "D": "5432"}
    check = {**QUICK, "run": f"echo $A $B $C $D; {QUICK['run']}", "env": [*environ]}
    files = {**QUICK_CALC, "README": f"Run {sys.executable} on test_calc."}
    result = Gate(tmp_path, files, environ=environ, checks={"unit": check}).on_base().checks[0]
    assert result.log.startswith("true test test_calc 5432")
    assert "tests.test_calc::test_add" in result.cases


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('export API_KEY="two words 77" # mine\r\n', "two words 77"),
        ("PASSWORD=hunter2  # short", "hunter2"),
        ("ANYTHING=made-up-value-1", "made-up-value-1"),
        ("DATABASE_URL=postgres://app:p%40ss-1@db/app", "p@ss-1"),
        ('{"auths": {"x": {"auth": "bWFkZTp1cA==", "n": 1}}}', "bWFkZTp1cA=="),
        ("db:\n  password: made up here\n", "made up here"),
        ("machine example.invalid login me password swordfish", "swordfish"),
        ("<server><password>swordfish</password></server>", "swordfish"),
        ("-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"),
        (r'{"private_key": "-----BEGIN-----\nmade-up-1\n-----END-----\n"}', "made-up-1"),
        (r'PASSWORD="made\"up\u00e9"', 'made"upé'),
        ("made-up-token\n", "made-up-token"),
        ("https://me:made-up-1@example.invalid", "made-up-1"),
    ],
)
def test_secrets_are_found_in_files_as_people_keep_them(text, secret):
    assert secret in in_file(text)[0]


def test_ordinary_settings_are_not_secrets():
    plain = "DEBUG=true\nPORT=8000\nNODE_ENV=development\nAUTH_MODE=disabled\nREGION=us-east-1\nPASSWORD=postgres\n"
    assert in_file(plain + "URL=http://localhost:3000/api\nDATA=./var/data\nTOKEN=${TOKEN}\n# a comment here") == (
        [],
        [],
    )
    assert in_file("@acme:registry=https://npm.example.invalid/\nfrom .base import *")[0] == []
    assert "made-up-1" in in_variable("DB_URL", "postgres://app:made-up-1@db/app")
