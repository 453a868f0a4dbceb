"""Finding JUnit reports, and telling which of their cases is which."""

from random import Random
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

import pytest

from fusion_gate.reports import cases, junit
from support.gating import Gate

REPORT = '<testsuite><testcase name="{}"/></testsuite>'
UUID = "fedcbafe-abcd-4a1b-9f00-00000000000a"
PLACES = ["unit.xml", "a/unit.xml", "a/b/c/unit.xml", "a/b/other.xml"]


def test_a_control_character_in_a_title_does_not_spoil_the_report(tmp_path):
    (tmp_path / "unit.xml").write_text(REPORT.format("parses \x00 and \x0c"))
    assert junit.Reports(tmp_path, "unit.xml").read(str) == {r"parses \x00 and \x0c": "passed"}


def test_a_file_that_is_listed_twice_as_not_loaded_is_one_such_case(tmp_path):
    case = '<testcase classname="Test suite failed to run" name="a.test.ts"><failure/></testcase>'
    (tmp_path / "unit.xml").write_text(f"<testsuite>{case * 2}</testsuite>")
    assert junit.Reports(tmp_path, "unit.xml").read(str) == {
        "Test suite failed to run::a.test.ts (did not load)": "failed"
    }


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("**/unit.xml", PLACES[:3]),
        ("unit.xml", PLACES[:3]),
        ("./unit.xml", PLACES[:1]),
        ("/unit.xml", PLACES[:1]),
        ("*/unit.xml", PLACES[1:2]),
        ("a/**/*.xml", PLACES[1:]),
        ("a/b/", PLACES[2:]),
        ("*.xml", PLACES),
    ],
)
def test_report_patterns_follow_gitignore(tmp_path, pattern, found):
    for path in [*PLACES, "node_modules/x/unit.xml"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(REPORT.format(path))
    (tmp_path / "a/b/pom.xml").write_text("<project/>")
    (tmp_path / "link").symlink_to("a")
    assert set(junit.Reports(tmp_path, pattern).read(str)) == set(found)
    junit.Reports(tmp_path, pattern).clear(spare=lambda path: False)
    assert {path for path in PLACES if not (tmp_path / path).exists()} == set(found)
    assert (tmp_path / "a/b/pom.xml").exists()


def test_a_fixture_that_is_named_like_the_report_is_neither_removed_nor_read(tmp_path):
    check = {"run": "sed s/fixture/real/ tests/unit.xml > unit.xml", "junit": "unit.xml"}
    evidence = Gate(tmp_path, {"tests/unit.xml": REPORT.format("fixture")}, checks={"unit": check}).check({"a": ""})
    assert (evidence.status, evidence.checks[0].cases) == ("passed", {"real": "passed"})


def gone(before, now):
    earlier, later = dict.fromkeys(before, "passed"), dict.fromkeys(now, "passed")
    source = "calc test_add test_sum testadd adds rejects user seed at dir for creates test_1 test_2"
    pairs = cases.pair(earlier, later, lambda words: {word for word in words if word.lower() in source})
    return cases.lost(earlier, later, pairs, lambda case: False)[1]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("calc::test_add[<object at 0x7f3a>]", "calc::test_add[<object at 0x7fb1>]"),
        ("calc::TestAdd/seed=-4171", "calc::TestAdd/seed=90"),
        ("TestAdd/0e4c1b2a-aaaa-4bbb-8ccc-abcdefabcdef", "TestAdd/fedcbafe-1234-4a1b-9f00-00000000000a"),
        ("test::adds at 2026-01-31T23:59:59.120Z", "test::adds at 2026-02-01T00:00:00.004Z"),
        ("test::adds at Sat Jan 31 2026", "test::adds at Sun Feb 01 2026"),
        ("test::adds dir <tmp>/calc-Xk2a/add", "test::adds dir <tmp>/calc-qqZp/add"),
        ("adds for 127.0.0.1:4021::adds for 127.0.0.1:4021", "adds for 127.0.0.1:39::adds for 127.0.0.1:39"),
        ("calc::test_add(Calc@1b6d3586)[1]", "calc::test_add(Calc@e580929)[1]"),
        ("calc::test_add_1700000001", "calc::test_add_1700000777"),
        ("test::creates user xkqzjw", "test::creates user V1St-GXR8_Z5j"),
    ],
)
def test_a_title_that_varies_is_not_gone_while_as_many_run(before, now):
    assert gone([before], [now]) == []
    assert len(gone([before, before + " #2"], [now])) == 1


def in_a_large_base(words):
    """Any few characters are somewhere in it."""
    return {word for word in words if len(word) <= 4 or word in "test_add_ test_sum_ creates seconds sha256 crc128"}


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [(digits + ascii_lowercase, 11), (digits + ascii_uppercase, 26), (digits + ascii_letters + "_-", 21)],
    ids=["base 36", "ulid", "nanoid"],
)
@pytest.mark.parametrize("title", ["test::creates user {}", "TestAdd/{}", "test::creates user-{} at 12:30", "a::b[{}]"])
def test_no_piece_of_a_random_id_is_taken_for_a_written_word(title, alphabet, length):
    random = Random(0)
    for _ in range(300):
        before, now = (title.format("".join(random.choices(alphabet, k=length))) for _ in range(2))
        assert cases.pair({before: "passed"}, {now: "passed"}, in_a_large_base) == {before: now}
        assert cases.alike(before, now, in_a_large_base), (before, now)


VALUES = ["1", "10MB", "5s", "1920x1080", "0x7f3a", "deadbeef", "2026-12-29T07:00:01Z", "Jan", UUID]


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("word", ["{}-{value}", "{value}-{}", "test_{}_{value}"])
def test_written_words_beside_a_value_still_tell_tests_apart(word, value):
    before, now = (word.format(name, value=value) for name in ("add", "sum"))
    assert cases.pair({f"A/{before}": "passed"}, {f"A/{now}": "passed"}, in_a_large_base) == {}
    assert not cases.alike(f"a::b[{before}]", f"a::b[{now}]", in_a_large_base)


def test_written_parameters_and_names_with_digits_tell_tests_apart():
    assert not cases.alike("a::b[add-5seconds]", "a::b[sum-5seconds]", in_a_large_base)
    assert not cases.alike("a::b[gzip-fast]", "a::b[zstd-fast]", in_a_large_base)
    assert cases.pair({"a::sha256": "passed"}, {"a::crc128": "passed"}, in_a_large_base) == {}


def test_a_temporary_path_varies_whole_beside_a_computed_word():
    assert gone(["test::creates <job>/x/a qzxwvk"], ["test::creates <job>/yy/b/a plmkjn"]) == []


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("calc::test_add", "calc::test_sum"),
        ("calc::test_1", "calc::test_2"),
        ("test::adds 12", "test::rejects 12"),
        ("test::xkqzjw", "test::<checkout>/test/calc.test.js"),
    ],
)
def test_another_test_does_not_stand_for_one_that_is_gone(before, now):
    assert gone([before], [now]) == [before]


NODE = """\
const { test } = require('node:test'), assert = require('assert'), calc = require('../calc')
test('adds', () => assert.equal(calc.add(1, 2), 3))
test(`has the id ${Math.random().toString(36).slice(2)}`, () => {})
test('divides', { todo: true }, () => calc.divide())
"""


def test_under_node_a_failing_todo_and_a_random_title_pass_and_exiting_early_does_not(tmp_path):
    check = {"run": "node --test --test-reporter=junit > unit.xml", "junit": "unit.xml", "retries": 0}
    gate = Gate(tmp_path, {"calc.js": "", "test/calc.test.js": NODE}, checks={"unit": check})
    assert gate.check({"calc.js": "exports.add = (a, b) => a + b\n"}).problems == []
    assert "2 tests ran on the base, now gone" in gate.check({"calc.js": "process.exit(0)\n"}).problems[0]
