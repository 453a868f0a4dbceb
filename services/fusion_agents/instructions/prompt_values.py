"""The contract and the gate's rules, in the words that an agent is given."""

from fusion_agents.presets import PRESETS
from fusion_contracts.artifacts.contract import Contract
from fusion_contracts.settings.agents import AgentSettings
from fusion_contracts.settings.gate import DEFAULT_TESTS
from fusion_contracts.text import clip, one_line

_OPENING_CHARS = 60
_USUAL_TESTS = "the usual test folders and files, fixtures, snapshots, and the settings of test runners and linters"


def _listed(patterns: list[str]) -> str:
    return ", ".join(f"`{pattern}`" for pattern in patterns)


def gate_rules(contract: Contract) -> list[str]:
    gate = contract.gate
    checks = gate.named_checks().values()
    rules = [
        "The gate takes a fresh checkout of your files"
        + (", runs `setup`" if gate.setup else "")
        + " and runs every check. Nothing that you installed or left running is there, and neither is a new file"
        " that git ignores."
    ]
    if gate.protected:
        protected = _listed(gate.protected)
        rules.append(f"Adding, changing or deleting a protected path disqualifies the entry: {protected}.")
    if contract.scope:
        rules.append(f"A change outside the task's scope fails the gate. The scope is {_listed(contract.scope)}.")
    if gate.tests:
        own = [pattern for pattern in gate.tests if pattern not in DEFAULT_TESTS]
        paths = f"{_USUAL_TESTS}, and {_listed(own)}" if own else _USUAL_TESTS
        rules.append(
            f"The checks run with the test paths exactly as the base commit has them: {paths}."
            " If you change or add any, the checks run again with yours, and the jury is told."
        )
    if contract.unlock:
        rules.append(f"These tests are meant to change, and run as you leave them: {_listed(contract.unlock)}.")
    if any(check.junit for check in checks):
        rules.append(
            "A test that ran on the base commit and is now gone or skipped fails the gate. You may rename or move one,"
            " so long as no fewer run."
        )
        rules.append(
            "A test that already fails on the base commit is excused only if no candidate makes it pass, you leave it"
            " as it is, it fails in the same way, and the task does not ask for it to pass."
        )
    if gate.known_failures:
        rules.append(f"These are known to fail, and need no mending. Add no failure: {_listed(gate.known_failures)}.")
    if any(check.retries for check in checks):
        rules.append("A check that passes only when it runs again is marked as flaky, and the jury is told.")
    if any(check.network != "host" for check in checks):
        rules.append("A check cannot reach the internet unless its `network` is `host`.")
    if gate.include or gate.home:
        rules.append(
            "Ignored files that you find here, such as `.env`, are the person's own, and the gate has them too. Your"
            " changes to them are dropped, and a secret of theirs in any other file fails the entry."
        )
    if gate.services:
        rules.append(
            f"These services run beside each check, and beside you, so do not start them: {_listed([*gate.services])}."
            " The files and folders that they create are dropped, with all that you put in them."
        )
    if contract.hidden:
        rules.append("Hidden tests, which you cannot see, must pass as well. They test the contract as it is written.")
    if gate.discard:
        rules.append(f"What you leave at these paths is dropped: {_listed(gate.discard)}.")
    return rules


def _terms(contract: Contract) -> dict[str, object]:
    """What the contract fixes that the gate's rules, in words, do not spell out."""
    gate, checks = contract.gate, contract.gate.named_checks()
    terms = {
        "must_pass": contract.must_pass,
        "waived": contract.waived,
        "setup": gate.setup,
        "dir": gate.dir,
        "vars": {name: check.vars for name, check in checks.items() if check.vars},
        "network": {name: check.network for name, check in checks.items() if check.network == "host"},
    }
    return {name: value for name, value in terms.items() if value}


def _named_criteria(contract: Contract) -> dict[str, str]:
    """Each criterion by id. A long one that the task holds word for word is named by its opening words."""
    task = one_line(contract.body)
    named = {}
    for criterion in contract.criteria:
        text = one_line(criterion.text)
        if len(text) > 2 * _OPENING_CHARS and text in task:
            named[criterion.id] = f'the criterion above that begins "{clip(text, _OPENING_CHARS)}"'
        else:
            named[criterion.id] = criterion.text
    return named


def prompt_values(lock: bytes, settings: AgentSettings) -> dict[str, object]:
    """The variables of every agent's prompt, from the very bytes of dod.lock.md."""
    contract = Contract.parse(lock)
    return {
        "contract": lock.decode(),
        "title": contract.title,
        "task": contract.body or f"# {contract.title}",
        "criteria": contract.criteria,
        "named_criteria": _named_criteria(contract),
        "terms": _terms(contract),
        "rules": gate_rules(contract),
        "checks": {name: check.run for name, check in contract.gate.named_checks().items()},
        "shell": PRESETS[settings.kind].shell,
        "minutes": max(1, int(settings.timeout // 60)),
    }
