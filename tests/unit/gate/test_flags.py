"""Expected outputs are the base's, and what cannot be put back is flagged with its lines."""

import pytest

from fusion_gate.base_tests import inline, installation
from support.gating import Gate, runs

DOCTEST = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'
RUST = """\
/// ```
/// assert_eq!(add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    use super::add;
    const SUM: i32 = 5;

    #[test]
    fn adds() {
        assert_eq!(add(2, 3), SUM, "}");
    }
}
"""
VITEST = "let a = 1\nif (import.meta.vitest) {\n  it('adds', () => {\n    expect(a).toBe(2)\n  })\n}\n"
OUTPUTS = ["fixtures/sum.txt", "ui/a.snap", "cmd/sum.golden", "snapshots/sum.txt", "cases/expected_output.json"]


def numbers(found):
    return [at + 1 for lines in found for at in lines]


def test_expected_outputs_are_put_back_and_code_with_such_a_name_is_not(tmp_path):
    base = dict.fromkeys([*OUTPUTS, "snapshots/store.go", "fixtures/sums.json", "tests/a.sh"], "base\n")
    check = f"! grep own {' '.join(OUTPUTS)} && grep own snapshots/store.go && test -f fixtures/new.json"
    gate = Gate(tmp_path, base, checks={"unit": check + " && ! ls fixtures/*.js"})
    changed = [*OUTPUTS, "fixtures/new.json", "fixtures/sums.js"]
    evidence = gate.check(dict.fromkeys([*changed, "snapshots/store.go"], "own\n"))
    assert (runs(evidence)["base"], evidence.changed_tests) == (True, sorted(changed))


def test_the_jury_and_the_person_are_told_with_the_lines(tmp_path):
    gate = Gate(tmp_path, {"calc.py": DOCTEST, "lib.rs": RUST})
    files = {"calc.py": DOCTEST.replace("5", "-1"), "lib.rs": None, "go.mod": "module m\nreplace x => ./x\n"}
    evidence = gate.check(files | {"blob.bin": bytes(range(256)), "nul.js": "// \0\nlet a = 1;\n"})
    tests, runner, binary = evidence.warnings
    assert "calc.py:3-4 (`>>> add(2, 3) 5`); lib.rs:1-3, 6-7, 9, 11-14 " in tests
    assert "go.mod:2 (`replace x => ./x`)" in runner
    assert binary.endswith("no judge can read: blob.bin.")
    assert set(evidence.warnings) <= set(evidence.notes)
    assert gate.check({"calc.py": DOCTEST.replace("a - b", "a + b")}).warnings == []


@pytest.mark.parametrize(
    ("path", "base", "old", "new", "lines"),
    [
        ("a.py", DOCTEST, "3)", "3)  # doctest: +SKIP", [3, 4]),
        ("a.py", DOCTEST, "b):", "b):\n    pass", [3, 4]),
        ("a.py", DOCTEST, "    5\n", "    5\n    >>> add(0, 0)\n    0\n", []),
        ("a.py", 'def f():\n    """>>> f()\n    1"""\n', "1", "2", [2, 3]),
        ("a.py", "def test_a():\n    assert 1 == 2\n", "2", "1", [1, 2]),
        ("a.py", "def test_connection():\n    return 1\n", "1", "2", []),
        ("a.rst", "Use:\n\n>>> 1\n2\n\nEnd\n", "2", "1", [3, 4]),
        ("a.rst", "Use:\n\n>>> 1\n2\n\nEnd\n", "End", "Fin", []),
        ("a.rs", RUST, "a - b", "a + b", []),
        ("a.rs", RUST, "use super::add;", "use super::*;\n    #[test]\n    fn more() {}", []),
        ("a.rs", RUST, "1), 2)", "1), 0)", [1, 2, 3]),
        ("a.rs", RUST, "= 5", "= -1", [9]),
        ("a.rs", RUST, "#[test]", "#[ignore]\n    #[test]", [11, 12, 13, 14]),
        ("a.rs", RUST, "cfg(test)", "cfg(any())", [6, 7, 9]),
        ("a.ts", VITEST, "toBe(2)", "toBe(1)", [3, 4, 5]),
        ("a.ts", VITEST, "a = 1", "a = 2", []),
        ("a.zig", 'test "a" {\n    try expect(1);\n}\n', "1", "2", [1, 2, 3]),
    ],
)
def test_a_changed_inline_test_is_found_and_an_ordinary_edit_is_not(path, base, old, new, lines):
    assert numbers(inline.changed_tests(path, base, base.replace(old, new))) == lines


@pytest.mark.parametrize(
    ("path", "own", "lines"),
    [
        ("setup.py", 'setup(\n    version="2",\n    install_requires=["pytest>=8"],\n)', []),
        ("setup.py", 'setup(\n    entry_points={"pytest11": ["a = b"]},\n)', [2]),
        ("setup.py", "import shutil\nsetup(\n)", [1]),
        ("pyproject.toml", '[project]\ndependencies = [\n  "pytest>=8",\n]', []),
        ("pyproject.toml", '[project.entry-points.pytest11]\na = "b"', [1, 2]),
        ("pyproject.toml", '[tool.uv.sources]\nlib = { path = "lib" }\npytest = { path = "x" }', [3]),
        ("pyproject.toml", '[tool.uv.sources.pytest]\npath = "x"', [2]),
        ("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["./tests"]', []),
        ("src/hook.pth", "import hook", [1]),
        ("sitecustomize.py", "import os", [1]),
        ("requirements-dev.txt", "pytest==8\n-e .[test]\n-e ./vendor/x\npytest @ file:///x\n-r base.txt", [3, 4]),
        ("package.json", '{\n"devDependencies": {\n"jest": "file:x",\n"ui": "file:ui",\n"mocha": "^1"\n}}', [3]),
        ("package.json", '{\n"scripts": {\n"test": "jest ./src"\n}}', []),
        ("go.mod", "require x v1.0.0\nreplace (\n  x => ../x\n  y => y v1.2.0\n)", [3]),
        ("Cargo.toml", '[dependencies]\na = { path = "a" }\n[patch.crates-io]\nb = { path = "b" }', [3, 4]),
    ],
)
def test_a_change_to_how_the_runner_is_installed_is_found_and_a_new_dependency_is_not(path, own, lines):
    assert numbers(installation.changed_lines(path, "setup(\n)", own)) == lines
    assert installation.changed_lines(path, own, own) == []
