"""Writes the JSON Schemas in `schemas/` from the msgspec contracts. `make schemas` runs it."""

import json
from pathlib import Path
from typing import Any

import msgspec

from fusion_contracts.api import drafts, reports, requests, views
from fusion_contracts.artifacts import briefs, evidence, judging
from fusion_contracts.log import events, receipt
from fusion_contracts.messages import jobs
from fusion_contracts.settings import config

FOLDER = Path(__file__).with_name("schemas")
CONTRACTS: dict[str, Any] = {
    "brief": briefs.Brief,
    "candidate-brief": briefs.CandidateBrief,
    "config": config.Config,
    "control": jobs.Control,
    "draft-proposal": drafts.Proposal,
    "evidence": evidence.Evidence,
    "job": jobs.Job,
    "log-record": events.LogRecord,
    "log-step": events.Step,
    "packet": judging.Packet,
    "receipt": receipt.Statement,
    "report": briefs.Report,
    "result": jobs.Result,
    "run": views.RunView,
    "run-request": requests.RunRequest,
    "stats": reports.Stats,
    "verdict": judging.Verdict,
}


def schemas() -> dict[str, str]:
    """Each file's text, by its name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.json": json.dumps(dialect | msgspec.json.schema(contract), indent=1) + "\n"
        for name, contract in CONTRACTS.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
