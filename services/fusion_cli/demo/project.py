"""The demo's repository, task and config."""

import json
import os
import sys
from pathlib import Path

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


def lay_out(folder: Path) -> None:
    players = {"agent": ("steady", "wary", "hasty", "careful", "careless"), "judge": ("coverage", "clarity", "safety")}
    config = "# Every agent and judge here is a script.\n\n"
    for role, names in players.items():
        for name in names:
            command = [sys.executable, "-IS", str(Path(__file__).with_name(f"{role}.py")), name]
            config += f'[{role}s.{name}]\nkind = "command"\ncommand = {json.dumps(command, ensure_ascii=False)}\n\n'
    files = {
        "refunds.py": REFUNDS,
        "tests/test_refunds.py": TESTS,
        ".gitignore": "__pycache__/\n",
        "task.md": TASK,
        "fusion.toml": config + GATE,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    # None of the user's git config: it may ask for a signature or run hooks.
    git = Git(folder, {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"})
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("add", ".")
    git.run("-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "commit", "-qm", "Add payments")
