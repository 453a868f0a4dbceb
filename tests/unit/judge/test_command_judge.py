import json
import sys
import threading

import pytest

from fusion_contracts.usage import Usage
from fusion_runtime.system.retry import Stopped
from support.judging import VALID, verdict

KEY = "sk-judge-0123456789abcdefghij"
CALL = "import sys, urllib.request as r\ncount = int(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read())\n"


def script(court, body, **settings):
    path = court.folder / "judge.py"
    path.write_text(f"import json, os, sys, time\npacket = json.load(sys.stdin)\nVALID = {VALID!r}\n{body}\n")
    return court.hear(kind="command", command=[sys.executable, str(path)], **settings)


def test_the_reply_is_kept_exactly_as_it_came(court):
    judged = script(court, r"sys.stdout.write('Très bien.\r\n```json\n' + VALID + '\n```')")
    assert judged.abstention is None
    assert court.replies(judged) == [f"Très bien.\r\n```json\n{VALID}\n```"]
    assert judged.usage == Usage()


def test_a_judge_gets_the_packet_an_empty_folder_and_only_the_variables_that_it_names(court):
    body = "print([packet['entries'][1]['gate']['status'], os.listdir(), os.getenv('MINE'), os.getenv('OTHER')], VALID)"
    judged = script(court, body, env=["MINE"], environ={"MINE": "1", "OTHER": "2"})
    assert court.replies(judged)[0].startswith("['failed', [], '1', None]")


def test_a_malformed_verdict_is_asked_for_again_with_the_error(court):
    bad, good = (json.dumps(verdict(ranking=ranking, usage={"usd": 0.25})) for ranking in (["A", "Z"], ["A", "B"]))
    judged = script(court, f"print(packet['error'], {good!r}) if 'error' in packet else print({bad!r})")
    first, second = court.replies(judged)
    assert judged.abstention is None
    assert first == bad + "\n"
    assert second.startswith('`ranking` names the unknown entry "Z"')
    assert judged.usage.usd == 0.5


def test_a_second_malformed_verdict_is_an_abstention(court):
    judged = script(court, "print('A, obviously')")
    assert court.replies(judged) == ["A, obviously\n"] * 2
    assert "no valid verdict when asked twice" in judged.abstention
    assert judged.abstention.endswith('; it said: "A, obviously"')


def test_a_long_unreadable_reply_is_quoted_in_short_and_kept_whole(court):
    said = "\x1b[2JOver quota.\n" * 5000
    judged = script(court, f"print({said!r}, end='')")
    assert r'it said: "\x1b[2JOver quota. ' in judged.abstention
    assert len(judged.abstention) < 1000
    assert court.replies(judged)[-1] == said


@pytest.mark.parametrize("crash", ["sys.exit(1)", "os.kill(os.getpid(), 9)", "print('half'); sys.exit(3)"])
def test_a_judge_that_crashes_is_asked_again_and_may_still_correct_its_verdict(court, switchboard, crash):
    body = f"{CALL}if count < 3: {crash}\nprint(VALID if 'error' in packet else 'A')"
    judged = script(court, body, args=[switchboard.url("judge")])
    assert (judged.abstention, switchboard.calls["judge"]) == (None, 4)


@pytest.mark.parametrize("kind", ["command", "claude-code", "codex"])
@pytest.mark.parametrize(("status", "tries"), [(1, 3), (127, 1)])
def test_a_crashing_program_gets_three_tries_and_a_missing_one_gets_one(court, switchboard, kind, status, tries):
    command = [sys.executable, "-c", f"{CALL}exit({status})", switchboard.url("judge")]
    judged = court.hear(kind=kind, command=command, key="KEY", environ={"KEY": KEY})
    assert (judged.abstention, switchboard.calls["judge"]) == (f"it exited with status {status}", tries)


@pytest.mark.parametrize(
    ("body", "settings", "reason"),
    [
        ("print(VALID); sys.exit('out of \\x1b[31mcheese')", {}, r"it exited with status 1: out of \x1b[31mcheese"),
        ("time.sleep(300)", {"timeout": 0.5}, "time limit"),
        ("print(VALID + ' ' * 9_000_000)", {}, "larger than 2 MiB"),
    ],
)
def test_a_judge_that_breaks_abstains_with_the_reason(court, body, settings, reason):
    assert reason in script(court, body, **settings).abstention


@pytest.mark.parametrize("program", ["no-such-judge", "/no/such/judge"])
def test_a_missing_program_is_an_abstention_that_names_it(court, program):
    assert program in court.hear(kind="command", command=[program]).abstention


def test_a_key_that_a_judge_prints_is_stored_nowhere(court):
    settings = {"env": ["ACME_KEY"], "environ": {"ACME_KEY": KEY}}
    filed = script(court, "print(VALID.replace('It does.', os.environ['ACME_KEY']))", **settings)
    crashed = script(court, "sys.exit(os.environ['ACME_KEY'])", **settings)
    assert filed.abstention is None
    assert court.replies(filed) == [VALID.replace("It does.", "[redacted]") + "\n"]
    assert crashed.abstention == "it exited with status 1: [redacted]"
    assert not court.holds(KEY)


def test_a_withdrawn_job_files_nothing(court):
    threading.Timer(0.3, court.stop.set).start()
    with pytest.raises(Stopped):
        script(court, "time.sleep(300)")
