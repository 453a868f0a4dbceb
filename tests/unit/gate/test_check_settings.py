"""Settings and data that decide a check, under names that are not a test's."""

import pytest

from support.gating import Gate

STRICT = '{ // see https://example.com\n"compilerOptions": {"strict": true, "paths": {"@/*": ["a/*"]},},}'


@pytest.mark.parametrize("name", ["tsconfig.json", "web/tsconfig.app.json", "biome.json"])
def test_loosened_settings_are_put_back(tmp_path, name):
    gate = Gate(tmp_path, {name: STRICT}, checks={"types": {"run": f"! grep true {name}", "retries": 0}})
    assert gate.check({name: STRICT.replace("true", "false")}).status == "failed"


def test_an_entry_keeps_its_other_compiler_settings_and_the_jury_is_told(tmp_path):
    gate = Gate(tmp_path, {"tsconfig.json": STRICT}, checks={"types": "grep b/ tsconfig.json"})
    evidence = gate.check({"tsconfig.json": STRICT.replace("a/*", "b/*")})
    assert evidence.status == "passed" and "tsconfig.json" in " ".join(evidence.notes)


@pytest.mark.parametrize("code", [{}, {"calc.sh": "echo 1 # tidied"}])
def test_the_jury_is_told_of_data_that_turns_a_test_green(tmp_path, code):
    files = {"calc.sh": "echo 1", "data/sums.csv": "5\n", "tests/a.sh": "sh calc.sh | cmp - data/sums.csv"}
    gate = Gate(tmp_path, files, checks={"unit": "sh tests/a.sh"})
    gate.on_base()
    assert "expected output was edited: data/sums.csv" in " ".join(gate.check({"data/sums.csv": "1\n"} | code).notes)
