"""`FUSION_REPORT` is untrusted: what is valid in it is kept, and what is not is named."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_agents.report import DISPOSITIONS, REPORT_BYTES, read_report
from fusion_contracts.artifacts.briefs import Disposition
from fusion_contracts.usage import Usage
from support.agent_bench import FIX, AgentBench, shell

KEPT = {"graft": "G1", "status": "preserved"}


def read(tmp_path, report):
    (tmp_path / "report").write_text(json.dumps(report))
    return read_report(tmp_path / "report")


@pytest.mark.parametrize(
    ("making", "problem"),
    [
        ('mkfifo "$FUSION_REPORT"', "not a plain, readable file"),
        ('mkdir "$FUSION_REPORT"', "not a plain, readable file"),
        ("""echo '{"declined": "x"}' > "$HOME/r"; ln -s "$HOME/r" "$FUSION_REPORT" """, "not a plain, readable file"),
        (f'truncate -s {REPORT_BYTES + 1} "$FUSION_REPORT"', "larger than"),
        ("""printf '{"declined": \\377' > "$FUSION_REPORT" """, "not a JSON object"),
        ("""yes '{"a":' | head -n 200000 > "$FUSION_REPORT" """, "not a JSON object"),
    ],
)
def test_an_unreadable_report_is_named_and_the_entry_stands(tmp_path, making, problem):
    result = AgentBench(tmp_path).candidate(shell(f"{FIX}; {making}"))
    assert result.status == "produced"
    assert problem in result.reason


def test_the_valid_parts_of_a_report_are_kept(tmp_path):
    listed = [KEPT | {"reason": None}, {"graft": "G2", "status": "done"}, "G3"]
    filed = read(tmp_path, {"dispositions": listed, "usage": {"usd": -1}, "declined": False, "more": 1})
    assert (filed.dispositions, filed.usage, filed.declined) == ([Disposition("G1", "preserved")], None, None)
    assert all(part in filed.note() for part in ("`usage`", "`dispositions[1]`", "'done'", "`dispositions[2]`"))


def test_usage_without_a_price_has_an_unknown_cost(tmp_path):
    assert read(tmp_path, {"usage": {"input_tokens": 5}}).usage == Usage(5, 0, None)


def test_a_result_stays_small_whatever_is_reported(tmp_path):
    bench = AgentBench(tmp_path)
    row = json.dumps({"graft": "G" * 500, "status": "rejected", "reason": "\x01😀" * 1000}) + ","
    script = f"""(echo '{{"dispositions": ['; yes '{row}' | head -n 200; echo '0]}}') > "$FUSION_REPORT" """
    result = bench.integrate(shell(script), bench.candidate(shell(FIX)).snapshot)
    assert len(result.dispositions) == DISPOSITIONS
    assert f"only the first {DISPOSITIONS} of 201" in result.reason
    assert len(msgspec.json.encode(result)) < 200_000


@pytest.mark.parametrize(
    ("message", "declined"),
    [
        ('I cannot.\nFUSION_REPORT: {"declined": "no such API"}', "no such API"),
        ('**FUSION_REPORT:**\n```json\n{"declined":\n "a } brace"}\n```\nSorry.', "a } brace"),
        ('FUSION_REPORT: {"declined": "first"}\nFUSION_REPORT: {"dispositions": []}', None),
        ('FUSION_REPORT: {"declined": <a string>}', None),
        ('The fixture is now:\n```json\n{"declined": "card"}\n```', None),
    ],
)
def test_a_tool_without_a_shell_reports_in_its_last_message(tmp_path, message, declined):
    assert read_report(tmp_path / "none", message).declined == declined


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["G1", "rejected", "\ud800", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["dispositions", "declined", "usage", "usd", "graft", "status"]), inner)
    ),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(report=JSON)
def test_any_json_gives_a_report_that_can_go_on_the_wire(tmp_path_factory, report):
    filed = read(tmp_path_factory.mktemp("report"), report)
    sent = (filed.clipped_dispositions(), filed.declined, filed.usage, filed.note())
    assert (
        msgspec.json.decode(msgspec.json.encode(sent), type=tuple[list[Disposition], str | None, Usage | None, str])
        == sent
    )
