"""A receipt's recount catches a lead that lied about an inquiry. The judge is scripted."""

import base64
import json

import pytest
from msgspec.structs import replace

from fusion_contracts.log import events as ev
from fusion_lead.receipt.recount import Unproven, recount
from fusion_lead.storage import seal
from support.project import FIXED, Project, writes

PROBES = [{"run": "grep -c 'a + b' calc.py"}]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("inquiry"))
    project.agent("lucky", writes({"calc.py": "def add(a, b):\n    return 5\n"}))
    project.agent("right", writes({"calc.py": FIXED}))
    project.judge("curious", f"rules['expect'] = '1'\ninquire(probes={PROBES!r})\n")
    project.tournament(candidates=["lucky", "right"], jury=["curious"])
    project.run()
    export = project.folder / "export"
    project.fusion("export", "last", export)
    files = {path.relative_to(export).as_posix(): path.read_bytes() for path in export.rglob("*") if path.is_file()}
    statement = json.loads(base64.b64decode(json.loads(files["receipt.json"])["payload"]))
    return *seal.open_log(files["log.jsonl"].splitlines(), statement["predicate"]["run"]), files


def another_entrys_output(event, events):
    other = next(one for one in events if isinstance(one, ev.ProbesRun) and one.evidence != event.evidence)
    return replace(event, evidence=other.evidence)


def a_packet_with_no_answer(event, events):
    asked = next(one for one in events if isinstance(one, ev.InquiryMade))
    return replace(event, packet=replace(event.packet, packet=asked.packet))


def a_probe_never_asked_for(event, _):
    return replace(event, probes=event.probes * 2)


def a_finding_on_another_probe(event, _):
    findings = [replace(one, probe="sha256:" + "0" * 64) for one in event.ballot.vote.findings]
    return replace(event, ballot=replace(event.ballot, vote=replace(event.ballot.vote, findings=findings)))


@pytest.mark.parametrize(
    ("kind", "lie", "cause"),
    [
        (ev.ProbesRun, another_entrys_output, "belongs to another commit, job or probe"),
        (ev.AnswersBuilt, a_packet_with_no_answer, "with one more answer"),
        (ev.InquiryMade, a_probe_never_asked_for, "asks for fewer probes"),
        (ev.BallotCast, a_finding_on_another_probe, "does not cite the probes"),
    ],
)
def test_a_lie_about_an_inquiry_is_caught(record, kind, lie, cause):
    secret, steps, files = record
    assert recount(secret, steps, files).state == "ready"
    events = [event for step in steps for event in step.events]
    false = [
        replace(step, events=[lie(one, events) if isinstance(one, kind) else one for one in step.events])
        for step in steps
    ]
    with pytest.raises(Unproven, match=cause):
        recount(secret, false, files)
