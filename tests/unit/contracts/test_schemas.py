import json
import runpy
from pathlib import Path

from jsonschema import Draft202012Validator

from support import scenes

CONTRACTS = Path(__file__).parents[3] / "contracts"


def test_the_checked_in_schemas_are_current():
    stored = {path.name: path.read_text() for path in (CONTRACTS / "schemas").iterdir()}
    assert stored == runpy.run_path(str(CONTRACTS / "generate.py"))["schemas"](), "run `make schemas`"


def test_what_a_real_run_writes_fits_them(tmp_path):
    project, export = scenes.contest(tmp_path), tmp_path / "export"
    project.run()
    project.fusion("export", "last", export)
    found = {"run": "run.json", "packet": "packets/*", "verdict": "verdicts/*", "evidence": "evidence/*"}
    documents = {name: [json.loads(path.read_text()) for path in export.glob(files)] for name, files in found.items()}
    documents["brief"] = [json.loads(path.read_text()) for path in export.glob("briefs/*")]
    documents["log-record"] = list(map(json.loads, (export / "log.jsonl").read_text().splitlines()))
    documents["config"] = [project.config]
    for name, some in documents.items():
        validator = Draft202012Validator(json.loads((CONTRACTS / "schemas" / f"{name}.json").read_text()))
        assert some
        assert [error.message for document in some for error in validator.iter_errors(document)] == []
