"""A later release rewords a note, asks more in pass 2, adds a cost line and refuses more verdicts."""

import asyncio
import base64
import json
import shutil

import msgspec
import pytest

from fusion_cli.local.embedded import local_lead
from fusion_contracts.artifacts import verdicts
from fusion_lead.receipt import signing
from fusion_lead.receipt.recount import Unproven
from fusion_lead.receipt.verify import verify
from fusion_lead.rules.counting import closing, criteria, grafts
from fusion_lead.rules.within import budget
from support.contest import write_files
from support.recorded import RECORDINGS, unpack, within
from support.table import Table, spec_for


@pytest.fixture(autouse=True)
def later_release(monkeypatch):
    monkeypatch.setattr(grafts, "LONE", "one integrator had only the control to beat")
    monkeypatch.setattr(closing, "JURY_NOTES", dict.fromkeys(closing.JURY_NOTES, "a doubtful jury"))
    monkeypatch.setattr(criteria, "PASS2_DECIDING", ("baseline", "documented"))
    monkeypatch.setattr(criteria, "PASS2_INFORMING", ("findings", "scope"))
    monkeypatch.setattr(criteria, "WORDING", dict.fromkeys(["baseline", "documented", "scope"], "New words."))
    monkeypatch.setattr(budget, "COST_LINES", (*budget.COST_LINES, "repairs"))
    monkeypatch.setitem(budget.CHARGED_TO, "repair", {"produce": "repairs", "judge": "repairs"})
    monkeypatch.setattr(verdicts, "_problems", lambda verdict, packet: ["every reason needs a citation"])


@pytest.fixture(params=RECORDINGS)
def shown(request, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HOME", str(tmp_path / "fusion-home"))
    return unpack(request.param, tmp_path)


def test_the_changes_apply_to_a_new_run():
    table = Table(spec_for())
    table.cited, table.gates = ["b"], {"x": "failed"}
    run = table.play()
    assert run.integration.notes == ["one integrator had only the control to beat"]
    assert run.finals[0].deciding == ["C1", "C2", "baseline", "documented"]
    assert budget.by_line(run)["repairs"].usd == 1


@pytest.mark.parametrize("name", ["shipped", "rejected", "inconclusive"])
def test_an_old_run_shows_the_same_and_its_receipts_verify(shown, tmp_path, name):
    async def read(run):
        async with local_lead() as lead:
            return await lead.view(run), await lead.export(run)

    view, files = asyncio.run(read(shown[name]["run"]))
    assert within(json.loads(msgspec.json.encode(view)), shown[name]) == shown[name]
    write_files(tmp_path / "again", files)
    assert [verify(tmp_path / folder).run.state for folder in (f"exports/{name}", "again")] == [name, name]


@pytest.mark.parametrize(
    ("claim", "forged"),
    [
        ("integration", lambda was: was | {"notes": ["one integrator had only the control to beat"]}),
        ("cost", lambda was: was | {"repairs": {"usd": 0.0}}),
        ("grafts", lambda was: [was[0] | {"line": 1}]),
        ("rules", lambda was: 7),
    ],
)
def test_a_forged_receipt_still_fails(shown, tmp_path, claim, forged):
    export = shutil.copytree(tmp_path / "exports/shipped", tmp_path / "forged")
    statement = json.loads(base64.b64decode(json.loads((export / "receipt.json").read_text())["payload"]))
    statement["predicate"][claim] = forged(statement["predicate"].get(claim))
    envelope, key = signing.sign(json.dumps(statement).encode(), bytes(32))
    (export / "receipt.json").write_bytes(envelope)
    (export / "public-key.pem").write_bytes(key)
    with pytest.raises(Unproven, match=f"disagree on: {claim}$"):
        verify(export)
