"""What the checks' command lines reach: the files that they name and the scripts that they run, as the base has them.

A shell line cannot be understood in general. This reads its words, and errs toward taking a file for a test.
"""

import posixpath
import re
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from fusion_contracts.artifacts.contract import Contract
from fusion_gate.base_tests import manifests
from fusion_gate.base_tests.runners import RUNNERS
from fusion_gate.patterns import matcher

_WORD = re.compile(r"""'([^'\s]*)'|"([^"\s]*)"|([^\s'"]+)""")
_SEPARATOR = re.compile(r"[;&|()`\n]|\s-[a-z]*c\s+(?=['\"])")
_ASSIGNMENT = re.compile(r"\w+=")
_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|source|\.|python[\d.]*|pypy3?|node|tsx|ts-node|ruby|perl|php|run|bun|lua")
_WRAPPERS = frozenset({"env", "exec", "time", "timeout", "nice", "xvfb-run", "if", "then", "else", "do", "!", "{"})
_CHECKING = frozenset(
    "test tests runtests selftest check checks verify lint ci smoke spec gate grade accept acceptance e2e gradlew mvnw".split()  # noqa: SIM905, E501
)
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
_PACKAGE_MANAGERS = frozenset({"npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "node"})
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|rb|pl|php|lua|sh|go|rs|c|java)$")


class CommandTargets(Struct):
    words: set[str] = set()
    named: set[str] = set()  # every word, as a path
    drivers: set[str] = set()  # scripts and recipes that do the checking
    subjects: set[str] = set()  # files that a check runs, but that are the code under test
    import_roots: set[str] = field(default_factory=lambda: {""})  # folders on Python's path, with a final slash


def reach_of(contract: Contract, base: set[str], read: Callable[[str], bytes | None]) -> CommandTargets:
    reader = _Reader(contract, base, read)
    for check in contract.gate.named_checks().values():
        folders = sorted({"", contract.gate.dir})
        reader.lines(f"PYTHONPATH={check.vars.get('PYTHONPATH', '')} {check.run}", folders)
    return reader.reach


class _Reader:
    def __init__(self, contract: Contract, base: set[str], read: Callable[[str], bytes | None]) -> None:
        self.reach = CommandTargets()
        self._contract, self._base, self._read = contract, base, read
        self._followed: set[tuple[str, str]] = set()
        self._scripts: dict[str, dict[str, str]] = {}

    def lines(self, text: str, folders: list[str]) -> None:
        """Follow a script's command lines. `folders` are where a relative path may start, and each `cd` adds one."""
        for part in _SEPARATOR.split(text):
            words = ["".join(groups) for groups in _WORD.findall(part.strip().lstrip("@-+"))]
            if words and not words[0].startswith("#"):
                self._command(words, folders)
        if "-m" in text.split():  # Python then imports from the folder that a `cd` has led to
            self.reach.import_roots.update(f"{folder}/" for folder in folders if folder)

    def _command(self, words: list[str], folders: list[str]) -> None:
        self.reach.words.update(words, map(posixpath.basename, words))
        programs = {"make" if word == "MAKE" else posixpath.basename(word) for word in words}
        for before, word in zip(["", *words], words, strict=False):
            if before in ("cd", "pushd", "-C", "--directory", "--prefix"):
                folders += [path for path in _paths(word, folders[:2]) if path not in folders]
            elif word.startswith("PYTHONPATH="):
                roots = word.partition("=")[2].split(":")
                self.reach.import_roots.update(path + "/" for root in roots for path in _paths(root, folders))
            elif before in ("-f", "--file", "include") and (before == "include" or programs & _RECIPES.keys()):
                self._recipes(word, folders)
            self.reach.named.update(_paths(word.partition("::")[0], folders))
        for program in programs & _RECIPES.keys():
            for name in _RECIPES[program]:
                self._recipes(name, folders)
        if programs & _PACKAGE_MANAGERS:
            self._package_scripts(words, folders)
        for word in _executed(words):
            for path in _paths(word, folders):
                if path in self._base:
                    self._script(path, folders)

    def _recipes(self, name: str, folders: list[str]) -> None:
        for path in _paths(name, folders):
            self.reach.drivers.add(path)
            if path in self._base and self._first_visit(path):
                self.lines(self._text(path), list(folders))

    def _package_scripts(self, words: list[str], folders: list[str]) -> None:
        wanted = {hook + ("test" if word == "t" else word) for word in words for hook in ("", "pre", "post")}
        for path in _paths("package.json", folders):
            if path in self._base and path not in self._scripts:
                self._scripts[path] = manifests.scripts_in(self._read(path))
            for name, line in self._scripts.get(path, {}).items():
                if name in wanted and self._first_visit(path, name):
                    self.lines(line, [posixpath.dirname(path)])

    def _script(self, path: str, folders: list[str]) -> None:
        if not self._first_visit(path):
            return
        text, folder = self._text(path), posixpath.dirname(path)
        if not self._does_the_checking(path, text):
            self.reach.subjects.add(path)
            return
        self.reach.drivers.add(path)
        self.reach.import_roots.add(folder and folder + "/")
        if path.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text) or "." not in path[-5:]:
            self.lines(text, list(dict.fromkeys([*folders, folder])))

    def _does_the_checking(self, path: str, text: str) -> bool:
        """Whether a file that a check runs is a test, as `check.py` is, or may be the very file that is to be fixed."""
        name = posixpath.basename(path)
        if _CHECKING.intersection(re.split(r"[^a-z0-9]+", path.lower())):
            return True
        scope = [pattern for pattern in self._contract.scope if pattern.endswith(name)]
        if mentions(self._contract, name) or matcher(scope)(path):
            return False
        # A script that refers to nothing else can be checking nothing but itself.
        words = set(re.findall(r"\w+", text.partition("\n")[2] if text.startswith("#!") else text))
        sources = (other for other in self._base if other != path and _SOURCE.search(other))
        others = {part for other in sources for part in posixpath.splitext(other)[0].split("/")}
        others -= {"__main__", "__init__", "main"} if "__main__" in words else set()
        files = {posixpath.basename(other) for other in self._base} - {name}
        return bool(words & (others | RUNNERS) or files.intersection(re.findall(r"[\w.-]+", text)))

    def _text(self, path: str) -> str:
        return (self._read(path) or b"").decode(errors="replace").replace("\\\n", " ")

    def _first_visit(self, path: str, script: str = "") -> bool:
        first = (path, script) not in self._followed
        self._followed.add((path, script))
        return first


def mentions(contract: Contract, word: str) -> bool:
    """Whether the task speaks of a file or program, other than by quoting a check's command."""
    text = "\n".join([contract.title, contract.body, *(criterion.text for criterion in contract.criteria)])
    for check in contract.gate.named_checks().values():
        text = text.replace(check.run, "")
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def _executed(words: list[str]) -> Iterator[str]:
    """The words of one command that may name the script that it runs."""
    expecting = True
    for before, word in zip(["", *words], words, strict=False):
        if _INTERPRETER.fullmatch(posixpath.basename(word)) and (expecting or word == "run"):
            expecting = True
            yield word
        elif (
            not expecting or word.startswith("-") or word in _WRAPPERS or word[:1].isdigit() or _ASSIGNMENT.match(word)
        ):
            continue
        elif before == "-m":
            expecting = word == "coverage"
            yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
        else:
            # It may only be an option's value, or a variable that holds the interpreter.
            expecting = before in ("-W", "-X", "-r", "--require", "--import", "-o") or word.endswith("$")
            expecting |= word.startswith("$") and "/" not in word
            yield word


def _paths(word: str, folders: list[str]) -> list[str]:
    """Where in the checkout a word may point."""
    word = re.sub(r"^\$[^/]*/|^/", "", word) if word.startswith("$") else word
    joined = (posixpath.normpath(posixpath.join(folder, word)) for folder in folders)
    return [path for path in joined if path != "." and not path.startswith(("/", ".."))]
