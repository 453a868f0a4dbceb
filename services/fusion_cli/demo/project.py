"""The demo's repository, task and config."""

import json
import os
import sys
from pathlib import Path

from fusion_cli.demo import history
from fusion_workspace.git.process import Git

REFUNDS = '''\
"""Payments and their refunds, in cents."""


class RefundError(Exception):
    pass


class Payment:
    def __init__(self, cents):
        self.cents = cents
        self.refunded = 0

    @property
    def balance(self):
        return self.cents - self.refunded

    def refund(self):
        if not self.balance:
            raise RefundError("nothing is left to refund")
        self.refunded = self.cents
        return self.cents
'''

TESTS = """\
import unittest

from refunds import Payment, RefundError


class RefundTest(unittest.TestCase):
    def test_a_refund_returns_everything(self):
        self.assertEqual(Payment(500).refund(), 500)

    def test_a_payment_is_not_refunded_twice(self):
        payment = Payment(500)
        payment.refund()
        self.assertRaises(RefundError, payment.refund)
"""

TASK = """\
# Refunds accept partial amounts

Support needs to give back part of a payment, such as the shipping.

## Definition of Good

- `refund(cents)` gives back that much, and `refund()` still gives back the rest.
- A refund above the remaining balance raises `RefundError`.
- Tests cover partial refunds.
"""

GATE = """\
[tournament]
candidates = ["steady", "wary", "hasty"]
jury = ["coverage", "clarity", "safety"]
integrators = [{ agent = "careful" }, { agent = "careless" }]

[gate.checks]
unit = "python3 -m unittest discover -s tests"
"""

HISTORY_GATE = """\
[tournament]
candidates = ["quick", "steady", "bold"]
jury = ["prober", "reader"]

[gate.checks]
unit = "python3 -m unittest discover -s tests"
"""

HISTORY_TEST = """\
import unittest

import text


class Test(unittest.TestCase):
    def test_it(self):
        assert {}
"""


def lay_out(folder: Path) -> None:
    config = _seats("agents", "agent.py", "steady wary hasty careful careless")
    config += _seats("judges", "judge.py", "coverage clarity safety")
    files = {"refunds.py": REFUNDS, "tests/test_refunds.py": TESTS, "task.md": TASK}
    _begin(folder, "Add payments", files, config + GATE)


def lay_out_history(folder: Path) -> None:
    """A repository whose commits each add a function with its test, but for the first and the last."""
    config = _seats("agents", "history.py", "quick steady bold") + _seats("judges", "history.py", "prober reader")
    source = '"""Small tools for text."""\n'
    files = {"text.py": source, "tests/test_text.py": HISTORY_TEST.format("text.__doc__")}
    _begin(folder, "Begin", files, config + HISTORY_GATE)
    for feature in history.FEATURES:
        source += history.function(feature, feature.right)
        test = HISTORY_TEST.format(history.check(feature, feature.tested))
        _commit(folder, f"Add {feature.name}", {"text.py": source, f"tests/test_{feature.name}.py": test})
    _commit(folder, "Add a README", {"README.md": "Small tools for text.\n"})


def _seats(table: str, script: str, names: str) -> str:
    tables = ""
    for name in names.split():
        command = [sys.executable, "-IS", str(Path(__file__).with_name(script)), name]
        tables += f'[{table}.{name}]\nkind = "command"\ncommand = {json.dumps(command, ensure_ascii=False)}\n\n'
    return tables


def _begin(folder: Path, message: str, files: dict[str, str], config: str) -> None:
    _git(folder).run("init", "--quiet", "--initial-branch=main")
    config = f"# Every agent and judge here is a script.\n\n{config}"
    _commit(folder, message, {**files, ".gitignore": "__pycache__/\n", "fusion.toml": config})


def _commit(folder: Path, message: str, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    _git(folder).run("add", ".")
    _git(folder).run("-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "commit", "-qm", message)


def _git(folder: Path) -> Git:
    # None of the user's git config: it may ask for a signature or run hooks.
    return Git(folder, {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"})
