import pytest

from fusion_cli.inputs.unseen import visible
from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput, Unavailable
from fusion_lead.api.auth.signed_in import Credential, SignedIn
from fusion_lead.api.problems import problem_of
from fusion_lead.config import read_config
from fusion_runtime.store.folder import FolderStore
from fusion_workspace.project.secrets import in_file, settings_in
from support.project import until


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


def test_a_large_file_gives_its_credentials_and_none_of_its_data():
    data = "".join(f"{number},9f86d081884c7d659a2feaa0c55ad{number}\n" for number in range(9000))
    text = f'{data}SMTP_PW=Tr0ub4dor\n  "apiToken": "x7Zq81Lpx7Zq",\ndsn: postgres://app:s3cr3t-pw@db/app\n'
    assert set(in_file(settings_in(text))[0]) >= {"Tr0ub4dor", "x7Zq81Lpx7Zq", "s3cr3t-pw"}
    assert "9f86d081" not in settings_in(text)


def test_a_session_ends_although_the_store_is_away_and_no_address_is_shown(tmp_path):
    class Away(FolderStore):
        away = True

        def remove_note(self, *args):
            if self.away:
                raise Unavailable("the store at http://minio.internal:9000 does not answer")
            super().remove_note(*args)

    store = Away(tmp_path)
    here, elsewhere = SignedIn(store), SignedIn(store)
    ticket = here.add(Credential("token"), 600)
    here.remove(ticket)
    with pytest.raises(Unauthenticated):
        here.find(ticket)
    store.away = False
    until(lambda: not store.note_keys("records", "sessions/v1/"))
    with pytest.raises(Unauthenticated):
        elsewhere.find(ticket)
    assert "minio" not in problem_of(Unavailable("the store at http://minio.internal:9000 does not answer")).detail


def test_gc_frees_the_private_files_of_a_draft_that_has_ended(project):
    project.commit({".gitignore": ".env\n"})
    (project.repo / ".env").write_text("TOKEN=x7Zq81Lpx7Zq\n")
    project.config["gate"]["include"] = [".env"]
    project.agent("drafter", "report.update(title='Fix add', criteria=['It sums.'])")
    project.fusion("draft", "Fix add", "--config", project.write_config())
    stored = set((project.home / "store").rglob("*"))
    project.fusion("gc")
    assert len(stored - set((project.home / "store").rglob("*"))) == 1
