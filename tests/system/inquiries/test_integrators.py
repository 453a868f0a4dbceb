"""What integrators are told of findings, grafts and probes, and how they run a probe."""

import re

import pytest

from fusion_contracts.artifacts.briefs import BriefGraft
from fusion_contracts.artifacts.inquiries import ProbeRun
from fusion_contracts.log.ballots import Citation, Vote
from fusion_contracts.settings.gate import Service
from fusion_lead.integration.findings import Findings
from fusion_lead.jury.packing import questions
from fusion_lead.rules.counting import grafts, likeness
from support.agent_bench import FIX, AgentBench, brief, shell
from support.contest import Contest, label_of, numbered, verdict_on
from support.sandboxes import ISOLATING

ROUNDING = ("Half a cent is rounded down, so refunds lose money.", "Refunds lose half a cent: it is rounded down.")
TESTED = ("A regression test for a refund above the balance.", "The only test of a refund above the balance.")


def cite(text, entry="b", path="f", line=1, hunk=0):
    return Citation(entry=entry, path=path, shown=path, line=line, hunk=hunk, text=text)


def votes(*cited):
    return {seat: Vote({}, list("abc"), "ship", "a", findings=own, strengths=own) for seat, own in enumerate(cited)}


def test_one_idea_in_two_entries_is_one_graft_from_the_better_one_but_two_under_rules_1():
    jury = votes(
        [cite(TESTED[0], "c", line=9)], [cite(TESTED[1], line=30, hunk=1)], [cite("Names the limit.", "c", hunk=2)]
    )
    merged, other = grafts.cited(jury, "a")
    assert (merged.entry, merged.line, other.id) == ("b", 30, "G2")
    assert [(quote.seat, quote.text) for quote in merged.quotes] == list(enumerate(TESTED))
    assert [len(graft.quotes) for graft in grafts.cited(jury, "a", join=False)] == [1, 1, 1]


def test_a_graft_that_one_judge_cites_by_its_file_has_the_others_line():
    (graft,) = grafts.cited(votes([cite(TESTED[0], line=None, hunk=None)], [cite(TESTED[1], line=30)]), "a")
    assert (graft.line, len(graft.quotes)) == (30, 2)


@pytest.mark.parametrize(
    "cited",
    [
        ([cite(ROUNDING[0]), cite(ROUNDING[1])],),
        ([cite(ROUNDING[0])], [cite(ROUNDING[1], entry="c")]),
        ([cite(ROUNDING[0])], [cite(ROUNDING[1], path="g")]),
        ([cite(ROUNDING[0])], [cite(ROUNDING[1], hunk=1)]),
        ([cite(ROUNDING[0])], [cite(TESTED[0])]),
        ([cite("Min is not handled.")], [cite("Max is not handled.")]),
    ],
    ids=["one judge", "entry", "file", "hunk", "words", "short"],
)
def test_findings_that_differ_stay_apart(cited):
    assert list(map(len, likeness.findings(votes(*cited)))) == [1, 1]


def test_two_defects_that_read_alike_keep_their_words_and_their_lines():
    low, high = (f"A {name} amount raises ValueError in refund." for name in ("negative", "huge"))
    (row,) = Findings(likeness.findings(votes([cite(low, line=3)], [cite(high, line=40)])), "b").rows(str)
    assert (row["line"], row["text"]) == (3, f"{low}\n(at line 40) {high}")


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    """Two judges probe the winner and one the loser. In pass 2, one refutes every final with a new probe."""
    candidates = {
        "first": {"pay.py": numbered(60, line10="winning = 1")},
        "second": {"pay.py": numbered(60, line40="losing = 1"), "test_pay.py": numbered(900, line700="cited = 1")},
    }
    views = ["full", "citations"]
    contest = Contest(
        tmp_path_factory.mktemp("told"), {"pay.py": numbered(60)}, candidates, budgets=[400_000] * 3, views=views
    )

    def judge(packet, seat):
        if not packet.answers:
            return {"inquiry": {"probes": [{"run": f"try {packet.stage} {'loser' if seat == 2 else 'cents'}"}]}}
        found = {"path": "pay.py", "probe": packet.answers[0].probes[0].id}
        if packet.stage != "pass1":
            findings = [(entry.label, found | {"text": "Still wrong."}) for entry in packet.entries if seat == 0]
            return verdict_on(packet, unmet=lambda entry, criterion: "No.", findings=findings)
        winner, loser = label_of(packet, "winning"), label_of(packet, "losing")
        findings = [(loser, found | {"text": "It crashes."})]
        if seat < 2:
            findings = [(winner, found | {"line": 10, "severity": ("low", "high")[seat], "text": ROUNDING[seat]})]
            findings[:0] = [
                (winner, {"path": "pay.py", "line": 10, "severity": "medium", "text": "A poor name."})
            ] * seat
        cited = [{"label": loser, "path": "test_pay.py", "line": 700, "text": TESTED[seat % 2]}]
        return verdict_on(packet, prefer="winning", findings=findings, grafts=cited)

    def probed(entry, probe):
        seats = entry and contest.run.entries[entry].seats
        return ProbeRun(True, 1, f"out_{seats[0]}_of_Gemini" if seats else "out_base")

    contest.judge, contest.probed = judge, probed
    return contest.play("briefs", 2)


def test_a_finding_stands_once_with_its_count_severity_basis_and_every_judges_words(contest):
    rows = contest.brief(1).context_payload["findings"]
    assert [(row["judges"], row["severity"], row["basis"], row["probes"], row["text"]) for row in rows] == [
        (2, "high", "run", ["pass1-1"], "\n".join(ROUNDING)),
        (1, "medium", "read", [], "A poor name."),
    ]


def test_the_second_jury_is_asked_about_it_once_and_not_in_the_words_that_call_it_low(contest):
    def asked():
        contract = contest.archive.contract(contest.run.spec.contract)
        turn = contest.run.rounds[1]
        worded = questions.worded(contest.run, turn, contract, str, contest.archive)
        return next(one.text for one in worded if one.id == "findings")

    assert asked().splitlines()[1:] == [f"- pay.py: {ROUNDING[1]}", "- pay.py: A poor name."]


def test_only_the_full_view_has_a_grafts_source_and_of_a_long_hunk_the_cited_part(contest):
    (full,), (citations,) = contest.brief(0).grafts, contest.brief(1).grafts
    assert (full.judges, citations.judges, citations.source) == (3, 3, "")
    assert "+680,81 @@" in full.source and "+value_699 = 699\n+cited = 1\n" in full.source


def test_a_view_limits_which_probes_and_outputs_an_integrator_sees(contest):
    def told(record):
        return {
            probe["run"]: [(one["labels"], one["output"]) for one in (probe["base"], *probe["outputs"])]
            for probe in record["probes"]
        }

    both = [([], "out_base"), (["A"], "out_0_of_Redacted"), (["B"], "out_1_of_Redacted")]
    assert told(contest.brief(0).context_payload) == {"try pass1 cents": both, "try pass1 loser": both}
    own = [([], "out_base"), (["the starting entry"], "out_0_of_Redacted")]
    assert told(contest.brief(1).context_payload) == {"try pass1 cents": own}
    assert not re.search("out_1|try pass1 loser|sha256", contest.raw_brief(1))
    for seat in (0, 1):
        own = [([], "out_base"), (["your final"], f"out_{seat}_of_Redacted")]
        assert told(contest.brief(seat, 2).context_payload["repair"]["pass2"]) == {"try pass2 cents": own}


def test_a_probe_runs_on_the_integrators_files_and_leaves_nothing_in_them(tmp_path):
    files = {"it's new/$(x).sh": 'echo \'laid\' "$CI" "$FUSION_REPORT"\n', "calc.py": "ruined\n"}
    run = "./it*/*.sh; cat calc.py work.txt; pwd > left; rm work.txt; exit 3"
    probe = {"id": "qa-1", "run": run, "files": files, "command": "", "base": {"ran": False}, "outputs": []}
    probe["base"] |= {"note": "", "output": ""}
    bench = AgentBench(tmp_path)
    start = bench.candidate(shell(FIX)).snapshot
    script = 'echo mine > work.txt; said=$(cd /; sh "$FUSION_PROBES/qa-1.sh"); echo "$? $said" > said'
    ran = bench.integrate(shell(script), start, brief("citations", [], repair={"qa": {"probes": [probe]}}), repair=True)
    by_hand = bench.integrate(shell("echo mine > work.txt; printf '3 laid true \\nruined\\nmine\\n' > said"), start)
    assert bench.read(ran, "said") == b"3 laid true \nruined\nmine\n"
    assert ran.snapshot.tree == by_hand.snapshot.tree


@pytest.mark.parametrize("isolation", ISOLATING)
@pytest.mark.parametrize("network", ["closed", "host"])
def test_a_probe_has_what_setup_made_and_nothing_of_the_integrators(tmp_path, switchboard, isolation, network):
    url = switchboard.url("probe")
    fetch = f"import urllib.request as r; r.build_opener(r.ProxyHandler({{}})).open({url!r})"
    run = f'exec 2>&-; sh tool; cat ~/made ~/login; echo "[$OWN]"; echo x > "$(rev where)/ruin"; python3 -c "{fetch}"'
    probe = {"id": "qa-1", "run": run, "files": {}, "command": "", "outputs": []}
    probe["base"] = {"ran": False, "note": "", "output": ""}
    setup = 'echo "cat $PWD/work.txt" > tool; echo made > ~/made'
    bench = AgentBench(tmp_path, isolation=isolation, setup=setup)
    script = "echo mine > work.txt; echo key > ~/login; pwd | rev > where; "
    script += 'sh "$FUSION_PROBES/qa-1.sh" > said; echo $? >> said'
    agent = shell(script, network=network, hosts=[switchboard.host], vars={"OWN": "own"})
    orders = brief("citations", [], repair={"qa": {"probes": [probe]}})
    ran = bench.integrate(agent, bench.candidate(shell(FIX)).snapshot, orders, repair=True)
    assert bench.read(ran, "said") == b"mine\nmade\n[]\n1\n"
    assert "ruin" not in bench.changed(ran) and not switchboard.calls


def test_a_probes_service_starts_without_the_data_of_the_integrators(tmp_path):
    database = Service("mkdir .data && touch .data/up && sleep 99", ready="test -e .data/up")
    probe = {"id": "qa-1", "run": "ls .data", "files": {}, "command": "", "outputs": []}
    probe["base"] = {"ran": False, "note": "", "output": ""}
    bench = AgentBench(tmp_path, isolation="bubblewrap", services={"db": database})
    agent = shell('touch .data/row; sh "$FUSION_PROBES/qa-1.sh" > said')
    orders = brief("citations", [], repair={"qa": {"probes": [probe]}})
    ran = bench.integrate(agent, bench.candidate(shell(FIX)).snapshot, orders, repair=True)
    assert bench.read(ran, "said") == b"up\n"


def test_the_prompt_puts_a_graft_beside_its_source_and_says_how_to_take_a_judges_words(tmp_path, contest):
    bench, payload = AgentBench(tmp_path), contest.brief(0).context_payload
    orders = brief("full", [BriefGraft("G1", "pay.py", 4, "Guards.", judges=2, source="+guard()\n")], **payload)
    result = bench.integrate(shell("cat > prompt"), bench.candidate(shell(FIX)).snapshot, orders)
    prompt = bench.read(result, "prompt").decode()
    assert "G1, from solution B, cited by 2 judges\n\n```\npay.py:4\nGuards.\n```\n\n```diff\n+guard()\n```" in prompt
    told = ("a lead to test", "Leave alone all else", "lettering", payload["probes"][0]["command"])
    assert [words for words in told if words not in prompt] == []


def test_the_prompt_gives_the_task_and_its_terms_without_the_frozen_json(tmp_path):
    bench = AgentBench(tmp_path, task={"must_pass": ["test_cents"]})
    result = bench.integrate(shell("cat > prompt"), bench.candidate(shell(FIX)).snapshot)
    prompt = bench.read(result, "prompt").decode()
    assert "Fix add" in prompt and '"must_pass": ["test_cents"]' in prompt and "cross_timeout" not in prompt
