"""The backtest demo's history, and its scripted seats: `history.py NAME`. It imports nothing of Fusion's."""

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple


class Feature(NamedTuple):
    """One commit, which adds a function of `text` to text.py."""

    name: str
    does: str
    right: str
    sloppy: str
    tested: str  # the input of the commit's test, which tells those two apart
    probed: str  # the input that a judge thinks of
    missed_by: str  # the agents that write the sloppy one


FEATURES = [
    Feature("shout", "gives the text in capitals", "text.upper()", "text.title()", "hi", "hi", ""),
    Feature("words", "splits at any white space", "text.split()", "text.split(' ')", "a  b", "a\tb", "quick"),
    Feature("trim", "drops white space at both ends", "text.strip()", "text.lstrip()", " a ", "a ", "bold"),
    Feature("first", "gives the first letter, if any", "text[:1]", "text[0]", "", "", "quick steady"),
    Feature("lines", "splits at line ends", "text.splitlines()", "text.split('\\n')", "a\n", "a\nb", "quick bold"),
    Feature("flip", "gives the text backwards", "text[::-1]", "text", "ab", "ab", ""),
]
PRICES = {"quick": 0.3, "steady": 1.6, "bold": 1.1, "prober": 0.25, "reader": 0.1}  # made up


def function(feature: Feature, body: str) -> str:
    return f"\n\ndef {feature.name}(text):\n    return {body}\n"


def check(feature: Feature, given: str) -> str:
    return f"text.{feature.name}({given!r}) == (lambda text: {feature.right})({given!r})"


def work(name: str) -> dict[str, Any]:
    source = Path("text.py")
    feature = next(each for each in FEATURES if f"def {each.name}(" not in source.read_text())
    if os.environ["FUSION_ROLE"] == "drafter":
        criteria = [f"`{feature.name}(text)` {feature.does}."]
        return {"title": f"Add {feature.name}", "criteria": criteria, "usage": {"usd": 0.05}}
    body = feature.sloppy if name in feature.missed_by.split() else feature.right
    source.write_text(source.read_text() + function(feature, body))
    return {"usage": {"usd": PRICES[name]}}


def judge(name: str, packet: dict[str, Any]) -> dict[str, Any]:
    """`prober` tries one input on every entry. `reader` passes whatever it reads."""
    feature = next(each for each in FEATURES if f"# Add {each.name}" in packet["contract"])
    if name == "prober" and packet["inquiries"] and not packet["answers"]:
        probe = {
            "run": "python3 probe.py",
            "files": {"probe.py": f"import text\nassert {check(feature, feature.probed)}"},
        }
        return {"inquiry": {"probes": [probe]}, "usage": {"usd": 0}}
    probes = [probe for answers in packet["answers"] for probe in answers["probes"]]
    failing = {
        label: probe["id"]
        for probe in probes
        for one in probe["outputs"]
        for label in one["labels"]
        if "Error" in one["output"]
    }

    def assess(label: str) -> dict[str, Any]:
        reason = "the probe fails" if label in failing else "it looks right"
        marks = [{"id": each["id"], "satisfied": label not in failing, "reason": reason} for each in packet["criteria"]]
        finding = {"path": "text.py", "text": f"It is wrong for {feature.probed!r}.", "severity": "high"}
        findings = [finding | {"probe": failing[label]}] if label in failing else []
        return {"label": label, "criteria": marks, "findings": findings}

    entries = sorted(packet["entries"], key=lambda entry: (entry["label"] in failing, -len(entry["diff"])))
    ranking = [entry["label"] for entry in entries]
    action = "salvage" if ranking[0] in failing else "ship"
    return {
        "assessments": [assess(label) for label in ranking],
        "ranking": ranking,
        "recommendation": {"action": action, "label": ranking[0], "reason": "It does the most."},
        "usage": {"usd": PRICES[name]},
    }


if __name__ == "__main__":
    if "FUSION_BRIEF" in os.environ:
        Path(os.environ["FUSION_REPORT"]).write_text(json.dumps(work(sys.argv[1])))
    else:
        json.dump(judge(sys.argv[1], json.load(sys.stdin.buffer)), sys.stdout)
