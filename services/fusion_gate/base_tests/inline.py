"""Tests that stand inside other files, where the base's cannot be put back without undoing the entry's work."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator

Lines = list[str]

_PROMPT = re.compile(r"[\s#*/|-]*(>>>|iex(\(\d+\))?>)(\s|$)")
_AFTER_EXAMPLE = re.compile(r"""[\s#*/|-]*($|\"\"\"|'''|```)""")
_DOC_FENCE = re.compile(r"\s*//[/!]\s*(```|~~~)")
_NOT_CODE = re.compile(r"""\"(\\.|[^"\\])*"|'(\\.|[^'\\])'|//.*""")
_RUST_TEST = re.compile(r"\s*#\[(\w+::)*(\w*test\w*|quickcheck|cfg\((all\()?test\b)")
_RUST_ITEM = re.compile(r"\s*(pub\S* )?(async )?(fn|const|static|macro_rules!|\w+! ?\{)")
_RUST_MODULE = re.compile(r"(.*\] *|\s*)(pub\S* )?mod \w+")
_RUST_SWITCH = re.compile(r"macro_rules!\s*(debug_)?assert|#!\[cfg\(")
_OPENINGS = {
    "zig": r"test\b.*\{",
    "d": r"\s*(@\w+ )*unittest\b",
    "c cc cpp cxx h hpp": r"\s*(TEST(_CASE|_F|_P)?|SCENARIO|BOOST_AUTO_TEST_CASE)\s*\(",
    "js jsx mjs cjs ts tsx mts cts": r"\s*(if \(import\.meta\.vitest|(it|test)(\.\w+)*\(\s*['\"`])",
}
_DOCTESTS = frozenset({"py", "pyi", "pyx", "rst", "txt", "md", "doctest", "ex", "exs", "hs", "scala"})


def may_hold_tests(path: str) -> bool:
    return _finder(path) is not None


def changed_tests(path: str, base: str, own: str) -> list[range]:
    """The lines of the base's tests in this file that the entry's version no longer has as they were."""
    find = _finder(path)
    assert find, "only a file that may hold tests is asked about"
    before, after = base.split("\n"), own.split("\n")
    if not (tests := list(find(before))):
        return []
    if path.endswith(".rs") and len(_RUST_SWITCH.findall(own)) > len(_RUST_SWITCH.findall(base)):
        return tests  # they may be compiled out, or given another `assert!`
    left = Counter(_wording(after, test) for test in find(after))
    changed = []
    for test in tests:
        left[wording := _wording(before, test)] -= 1
        if left[wording] < 0:
            changed.append(test)
    return changed


def _finder(path: str) -> Callable[[Lines], Iterator[range]] | None:
    suffix = path.rpartition(".")[2].lower()
    for suffixes, opening in _OPENINGS.items():
        if suffix in suffixes.split():
            return lambda lines: _blocks(lines, opening)
    return {"py": _python, "rs": _rust}.get(suffix, _examples if suffix in _DOCTESTS else None)


def _wording(lines: Lines, test: range) -> str:
    """A test apart from its indentation and line breaks."""
    return " ".join(word for at in test for word in lines[at].strip().removesuffix('"""').split())


def _examples(lines: Lines) -> Iterator[range]:
    for start in (at for at, line in enumerate(lines) if _PROMPT.match(line)):
        end = start + 1
        while end < len(lines) and not (_PROMPT.match(lines[end]) or _ends_example(lines, end)):
            end += 1
        yield range(start, end)


def _ends_example(lines: Lines, at: int) -> bool:
    return bool(_AFTER_EXAMPLE.match(lines[at])) or lines[at - 1].rstrip().endswith(('"""', "'''"))


def _python(lines: Lines) -> Iterator[range]:
    text = "\n".join(lines)
    if ">>>" not in text and "def test" not in text:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield from _examples(lines)
        return
    # An example counts only where doctest finds it, so a docstring that is made a plain string has lost its tests.
    documented = set[int]()
    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            if ast.get_docstring(node):
                documented.update(range(node.body[0].lineno - 1, node.body[0].end_lineno or 0))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
                test = range(min(each.lineno for each in (node, *node.decorator_list)) - 1, node.end_lineno or 0)
                if any("assert" in line or "raises(" in line for line in lines[test.start : test.stop]):
                    yield test
    opened = [re.sub(r"""^\s*r?(\"\"\"|''')(?=\s*>>>)""", "", line) for line in lines]
    yield from (example for example in _examples(opened) if example.start in documented)


def _rust(lines: Lines) -> Iterator[range]:
    fences = [at for at, line in enumerate(lines) if _DOC_FENCE.match(line)]
    yield from (range(start, end + 1) for start, end in zip(fences[::2], fences[1::2], strict=False))
    done = module_end = 0
    for at, line in enumerate(lines):
        if at < done or not (_RUST_TEST.match(line) or (at < module_end and _RUST_ITEM.match(line))):
            continue
        start = item = at
        while start > done and lines[start - 1].lstrip().startswith("#["):
            start -= 1
        while item + 1 < len(lines) and lines[item].strip().startswith("#[") and lines[item].rstrip().endswith("]"):
            item += 1
        done = _end(lines, item)
        if _RUST_MODULE.match(lines[item]):  # its items count one by one, so that adding a test changes none
            module_end, done = max(module_end, done), item + 1
        yield range(start, done)


def _blocks(lines: Lines, opening: str) -> Iterator[range]:
    done = 0
    for at, line in enumerate(lines):
        if at >= done and re.match(opening, line):
            done = at + 1 if "import.meta" in line else _end(lines, at)
            yield range(at, done)


def _end(lines: Lines, start: int) -> int:
    """The line after the block or the statement that starts here."""
    depth = 0
    for at in range(start, len(lines)):
        code = _NOT_CODE.sub("", lines[at][:2000]).rstrip()
        depth += sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))
        if depth <= 0 and code.endswith(("}", ";", "})")):
            return at + 1
    return len(lines)
