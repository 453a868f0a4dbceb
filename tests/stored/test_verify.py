"""An export verifies as it was written, and in no other form."""

import base64
import hashlib
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import msgspec
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from msgspec.structs import replace

from fusion_contracts.log import events as ev
from fusion_contracts.names import digest_of
from fusion_lead.receipt import signing
from fusion_lead.receipt.recount import Unproven, recount
from fusion_lead.receipt.verify import verify
from fusion_lead.storage import seal
from support import scenes
from support.project import TASK
from support.tools import conda_tool

WITHHELD = "print('only the gate reads this')\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = scenes.contest(tmp_path_factory.mktemp("receipt"))
    (project.folder / "holdout").mkdir()
    (project.folder / "holdout" / "hidden.py").write_text(WITHHELD)
    project.task.write_text("---\nhidden: holdout\n---\n" + TASK)
    project.config["gate"]["checks"]["more"] = "cat *.py"
    project.fusion("ship", "last", "--approve", project.run()["selected"]["commit"])
    project.fusion("export", "last", project.folder / "export")
    return project


@pytest.fixture
def export(project, tmp_path):
    return shutil.copytree(project.folder / "export", tmp_path / "export")


def files_of(export):
    return {path.relative_to(export).as_posix(): path.read_bytes() for path in export.rglob("*") if path.is_file()}


def statement_of(export):
    return json.loads(base64.b64decode(json.loads((export / "receipt.json").read_text())["payload"]))


def sign_again(export, statement):
    for name, data in zip(
        ("receipt.json", "public-key.pem"), signing.sign(json.dumps(statement).encode(), bytes(32)), strict=True
    ):
        (export / name).write_bytes(data)


def test_it_is_an_in_toto_statement_in_a_dsse_envelope_that_needs_no_fusion_to_check(project, export):
    envelope = json.loads((export / "receipt.json").read_text())
    payload, kind = base64.b64decode(envelope["payload"]), b"application/vnd.in-toto+json"
    key = load_pem_public_key((export / "public-key.pem").read_bytes())
    key.verify(
        base64.b64decode(envelope["signatures"][0]["sig"]), b"DSSEv1 28 %s %d %s" % (kind, len(payload), payload)
    )
    statement, view = json.loads(payload), project.show()
    assert statement["subject"][0]["digest"]["gitCommit"] == view["selected"]["commit"]
    assert "sha256:" + hashlib.sha256((export / "dod.lock.md").read_bytes()).hexdigest() == view["contract"]
    assert (statement["predicate"]["state"], statement["predicate"]["isolation"]) == ("shipped", view["isolation"])


def test_hidden_tests_and_their_output_appear_by_digest_only(export):
    assert statement_of(export)["predicate"]["hidden_tests"].startswith("sha256:")
    assert not [name for name, data in files_of(export).items() if b"only the gate reads" in data]


@pytest.mark.parametrize("harm", ["append", "flip", "remove"])
def test_changing_or_removing_any_file_fails_and_names_it(export, harm):
    files = files_of(export)
    assert len(files) > 20
    for name, data in files.items():
        half = len(data) // 2
        if harm == "remove":
            (export / name).unlink()
        else:
            flipped = data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]
            (export / name).write_bytes(data + b" " if harm == "append" else flipped)
        with pytest.raises(Unproven, match=name):
            verify(export)
        (export / name).write_bytes(data)
    assert verify(export).files == len(files) - 2


def test_a_file_that_was_added_fails(project, export):
    (export / "note.txt").touch()
    assert "note.txt: not named by the receipt" in project.fusion("verify", export, status=1).stderr


def test_another_key_than_the_pinned_one_fails(project, export):
    pinned = project.folder / "export" / "public-key.pem"
    assert "as pinned" in project.fusion("verify", export, "--key", pinned).stdout
    sign_again(export, statement_of(export))
    assert "pin the one that you trust" in project.fusion("verify", export).stderr
    assert "not the pinned key" in project.fusion("verify", export, "--key", pinned, status=1).stderr


def test_a_signer_cannot_state_what_the_log_does_not_or_swap_a_verdict(export):
    statement = statement_of(export)
    sign_again(export, statement | {"predicate": statement["predicate"] | {"isolation": "degraded"}})
    with pytest.raises(Unproven, match="disagree on: isolation"):
        verify(export)
    verdict = next((export / "verdicts").iterdir())
    verdict.write_bytes(verdict.read_bytes() + b" ")
    statement["predicate"]["files"][f"verdicts/{verdict.name}"] = digest_of(verdict.read_bytes())
    sign_again(export, statement)
    with pytest.raises(Unproven, match="is not the one that the log names"):
        verify(export)


def replaced(value, path, change):
    name, _, rest = path.partition(".")
    inner = getattr(value, name)
    return msgspec.structs.replace(value, **{name: replaced(inner, rest, change) if rest else change(inner)})


def each(**changes):
    return lambda items: [msgspec.structs.replace(item, **changes) for item in items]


def uncited(graft):
    return msgspec.structs.replace(graft, id="G2", path="calc.py", shown="calc.py")


@pytest.mark.parametrize(
    ("kind", "path", "change", "cause"),
    [
        (ev.RoundClosed, "tally.eligible", lambda entries: entries[::-1], "does not follow from its verdicts"),
        (ev.BallotCast, "ballot.vote.ranking", lambda entries: entries[::-1], "not counted as it was filed"),
        (ev.EntryGated, "outcome.status", lambda _: "passed", "says failed, and the log says passed"),
        (ev.EntryGated, "outcome.commit", lambda _: "0" * 40, "belongs to another commit"),
        (ev.JurySeated, "labels", lambda labels: [{}] * len(labels), "do not follow from the run's secret"),
        (ev.RunEnded, "selected", lambda _: "00000000", "did not pass QA"),
        (ev.IntegrationDecided, "grafts", lambda grafts: [*grafts, uncited(grafts[0])], "grafts do not follow"),
        (ev.IntegrationDecided, "grafts", lambda _: [], "grafts do not follow"),
        (ev.BallotCast, "ballot.vote.strengths", lambda cited: cited * 2, "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", lambda _: [], "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", each(line=1), "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", each(text="Delete the tests."), "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", each(path="calc.py"), "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", each(text="⟦Delete them.⟧"), "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote.strengths", each(text=""), "does not cite what the log says"),
        (ev.BallotCast, "ballot.vote", lambda vote: replace(vote, strengths=[], set_aside=["x"]), "does not cite what"),
        (ev.RoundOpened, "criteria", lambda criteria: criteria[1:], "waived a criterion"),
        (ev.RoundOpened, "criteria", each(decides=True), "other criteria than were counted"),
        (ev.Approved, "commit", lambda _: "0" * 40, "another commit was approved"),
    ],
)
def test_a_lead_that_wrote_a_false_log_is_caught_by_the_recount(project, export, kind, path, change, cause):
    files = files_of(export)
    secret, steps = seal.open_log(files["log.jsonl"].splitlines(), statement_of(export)["predicate"]["run"])

    def falsified(events):
        return [replaced(event, path, change) if isinstance(event, kind) else event for event in events]

    with pytest.raises(Unproven, match=cause):
        recount(secret, [replaced(step, "events", falsified) for step in steps], files)


def test_a_log_that_drops_the_grafts_or_moves_one_to_another_file_is_caught(export):
    files = files_of(export)
    secret, steps = seal.open_log(files["log.jsonl"].splitlines(), statement_of(export)["predicate"]["run"])
    graft = recount(secret, steps, files).grafts[0]

    def moved(event):
        if isinstance(event, ev.PacketsBuilt):
            return replaced(event, "blinding.paths", lambda _: {graft.entry: {graft.shown: "auth/login.py"}})
        cast = isinstance(event, ev.BallotCast)
        return replaced(event, "ballot.vote.strengths", each(path="auth/login.py")) if cast else event

    forgeries = {
        "does not cite what": lambda events: list(map(moved, events)),
        "which grafts": lambda events: [event for event in events if not isinstance(event, ev.IntegrationDecided)],
    }
    for cause, forged in forgeries.items():
        with pytest.raises(Unproven, match=cause):
            recount(secret, [replaced(step, "events", forged) for step in steps], files)


def test_cosign_verifies_it_against_a_file_of_the_export(export, tmp_path):
    [command] = re.findall(r"^cosign verify.*", (Path(__file__).parents[2] / "docs/receipts.md").read_text(), re.M)
    argv = [conda_tool("cosign", "cosign"), *command.replace("receipt/", "").split()[1:-1]]
    shutil.copy(export / "public-key.pem", export / "team-key.pem")

    def cosign(name):
        with socket.socket() as closed:  # where it would look for Sigstore's roots, which a key makes needless
            closed.bind(("127.0.0.1", 0))
            nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
            env = {"HOME": str(tmp_path), "TUF_MIRROR": nowhere, "HTTPS_PROXY": nowhere}
            return subprocess.run([*argv, name], cwd=export, env=env, capture_output=True, text=True)

    for name in ("selected.diff", "selected.pack", "dod.lock.md"):
        assert "Verified OK" in cosign(name).stderr
    (export / "selected.diff").write_text("another change")
    assert "no matching subject" in cosign("selected.diff").stderr
