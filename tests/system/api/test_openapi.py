"""schemathesis, seeded, against a lead that holds a real run."""

import os

import msgspec
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis import GenerationMode, checks

from fusion_contracts.names import digest_of

# For each operation, of valid requests and again of invalid ones.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "8"))
BEARER = {"Authorization": "Bearer operator"}
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def make_real(case, run, request):
    """Made-up ids and digests stop at the door. Gives whether the case had any to replace."""
    if "run" in case.path_parameters:
        case.path_parameters["run"] = run.run
        case.query.pop("project", None)
        case.query.update({name: run.selected.entry for name in ("entry", "against") if name in case.query})
        if "digest" in case.path_parameters:
            case.path_parameters["digest"] = request.base.pack
        if (kind := case.path.rpartition("/")[2]) in ("retry", "revise", "pick") and isinstance(case.body, dict):
            words = {"text": "More.", "comments": case.body.get("comments", [])}
            fitting = {"retry": {}, "revise": words, "pick": {"entry": run.selected.entry}}[kind]
            case.body = fitting | {"unlock": case.body.get("unlock", []), "config": {"gate": {"pool": "nobody"}}}
    elif case.method == "PUT":
        case.body = repr(case.body).encode()
        case.path_parameters["digest"] = digest_of(case.body)
    elif case.path == "/v1/runs" and isinstance(case.body, dict) and isinstance(case.body.get("gate", {}), dict):
        real = msgspec.to_builtins(request)
        case.body |= {field: real[field] for field in ("base", "tournament", "hidden", "given")}
        # No worker serves this pool, so no made-up command is run.
        case.body["gate"] = case.body.get("gate", {}) | {"pool": "nobody", "env": [], "read": []}
    elif case.path == "/v1/drafts" and isinstance(case.body, dict):
        case.body |= {"base": msgspec.to_builtins(request.base), "agent": "unserved", "gate": {}}
    else:
        return False
    return True


def test_no_request_gets_a_5xx_or_an_answer_outside_the_document(lead, ready, waiting):
    schema = schemathesis.openapi.from_url(lead.url + "/openapi.json", headers=BEARER)
    schema.validate()
    succeeded = set()

    def call(case):
        if case.call_and_validate(headers=BEARER, checks=CHECKS).status_code < 300:
            succeeded.add(case.operation.label)

    def try_case(case):
        call(case)
        if make_real(case, ready, waiting):
            call(case)

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in operations:
        takes_input = any(operation.iter_parameters())
        for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:
            cases = given(operation.as_strategy(generation_mode=mode))
            settings(max_examples=EXAMPLES, derandomize=True, phases=[Phase.generate])(cases(try_case))()

    # These need a run in another state, the selected commit or an earlier upload. All others got through.
    assert {operation.label for operation in operations} - succeeded <= {
        "GET /v1/drafts/{draft}",
        "POST /v1/runs/{run}/abandon",
        "HEAD /v1/uploads/{bucket}/{digest}",
        *(f"POST /v1/runs/{{run}}/{action}" for action in ("approve", "shipments", "cancel", "resume", "rebase")),
        *(f"POST /v1/runs/{{run}}/{action}" for action in ("land", "carry")),
    }
