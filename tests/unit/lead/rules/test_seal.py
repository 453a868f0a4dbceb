import base64
import json

import pytest

from fusion_contracts.errors import BadInput, Broken, CorruptArtifact
from fusion_contracts.log.events import LOG_FORMAT, RULES, RunOpened, Step
from fusion_lead.storage import seal
from support.table import Table, spec_for

KEYS = seal.Keys.from_text("s" * 32, "k" * 32)
STRANGER = seal.Keys.from_text("x" * 32, "k" * 32)
SECRET = bytes(range(32))


@pytest.fixture(scope="module")
def table():
    table = Table(spec_for(["nameable-one", "nameable-two"]), SECRET)
    table.play()
    return table


@pytest.fixture
def log(table):
    return [seal.seal_step(step, run="r", index=at, secret=SECRET, keys=KEYS) for at, step in enumerate(table.steps)]


def records(log):
    return [seal.read_record(data, "r") for data in log]


def test_the_log_names_no_author_or_entry_and_only_its_last_record_has_the_secret(table, log):
    stored = b"".join(log) + b"".join(record.step for record in records(log))
    assert not [word for word in ["nameable", *table.run.entries] if word.encode() in stored]
    assert [base64.b64encode(SECRET) in data for data in log] == [False] * (len(log) - 1) + [True]


def test_only_a_lead_with_the_key_reads_a_run_under_way(log):
    assert seal.find_secret(records(log[:-1]), "r", KEYS) == SECRET
    for keys in (STRANGER, None):
        with pytest.raises(Broken, match="restore the seal key"):
            seal.find_secret(records(log[:-1]), "r", keys)


def test_anyone_reads_a_run_that_has_ended(table, log):
    assert seal.open_log(log, "r") == (SECRET, table.steps)


def test_a_published_secret_must_match_the_commitment(log):
    log[-1] = json.dumps(json.loads(log[-1]) | {"secret": base64.b64encode(b"x" * 32).decode()}).encode()
    with pytest.raises(CorruptArtifact, match="commitment"):
        seal.open_log(log, "r")


def test_a_record_cannot_be_dropped_or_moved_to_another_run(log):
    with pytest.raises(CorruptArtifact, match=r"record 2 .* changed or moved"):
        seal.open_log(log[:2] + log[3:], "r")
    with pytest.raises(CorruptArtifact, match=r"record 0 .* changed or moved"):
        seal.open_log(log, "other")


def test_a_newer_format_asks_for_an_upgrade(log):
    with pytest.raises(Broken, match="newer Fusion"):
        seal.read_record(json.dumps(json.loads(log[0]) | {"format": LOG_FORMAT + 1}).encode(), "r")


def test_newer_rules_ask_for_an_upgrade():
    step = Step(0, [RunOpened(spec_for(rules=RULES + 1))])
    record = seal.read_record(seal.seal_step(step, run="r", index=0, secret=SECRET, keys=KEYS), "r")
    with pytest.raises(Broken, match="rules of a newer Fusion"):
        seal.open_step(record, run="r", index=0, secret=SECRET)


def test_keys_are_made_once_kept_private_and_mean_the_same_in_a_variable(tmp_path):
    keys = seal.Keys.from_folder(tmp_path / "keys")
    files = [tmp_path / "keys" / name for name in ("seal", "signing")]
    assert keys == seal.Keys.from_folder(tmp_path / "keys") == seal.Keys.from_text(*(f.read_text() for f in files))
    assert keys.seal != keys.signing
    assert [file.stat().st_mode & 0o077 for file in files] == [0, 0]
    with pytest.raises(BadInput, match="32 characters"):
        seal.Keys.from_text("short", "k" * 32)
