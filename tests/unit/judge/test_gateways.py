"""`model` judges behind gateways and on the three clouds. Each request is checked against its documented form."""

import json
import re
import socket
from pathlib import Path

import certifi
import httpx2
import jwt
import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from fusion_agents.program.preset import ModelAccess
from fusion_cli.doctor.probes import RIGHT, Probes
from fusion_cli.init.players import lacking
from fusion_cli.local.variables import variables_for
from fusion_contracts.artifacts.trees import Base
from fusion_contracts.settings.config import Config
from fusion_contracts.settings.judges import JudgeSettings
from fusion_judge.kinds.model import retries
from fusion_judge.kinds.model.addresses import Address
from fusion_judge.kinds.model.clients import open_model
from fusion_judge.kinds.model.tokens import azure_scope
from fusion_workspace.sandbox.choose import open_sandbox
from support.gateway import ISSUED, ISSUED_ID, ISSUED_SECRET, Broken, Gateway
from support.judging import VALID, verdict
from support.model_server import Reply

KEY = "sk-judge-0123456789abcdefghij"
IDENTITY = "workload-identity-0123456789abcdef"
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
AZURE = {"model": "azure:gpt-5"}
BEDROCK = {"model": f"bedrock:{CLAUDE}", "region": "eu-west-1"}
VERTEX = {"model": "vertex:gemini-2.5-pro", "project": "pay-1"}
VERTEX_CLAUDE = {"model": "vertex:claude-sonnet-4-5@20250929", "project": "pay-1", "region": "us-east5"}
WIRES = {
    "chat": {"model": "openai:gpt-5"},
    "responses": {"model": "openai-responses:gpt-5"},
    "anthropic": {"model": "anthropic:claude-opus-5-5"},
    "gemini": {"model": "google:gemini-2.5-pro"},
    "bedrock": BEDROCK,
}
CONVERSE = f"/model/{CLAUDE.replace(':', '%3A')}/converse-stream"
GEMINI = "models/gemini-2.5-pro:streamGenerateContent?alt=sse"
GOOGLE = "https://oauth2.googleapis.com/token"
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture(autouse=True)
def one_authority(monkeypatch, tmp_path):
    """Loading every certificate authority for each client would take most of these tests' time, and none uses TLS."""
    first, end, _ = Path(certifi.where()).read_text().partition("-----END CERTIFICATE-----")
    (tmp_path / "authority.pem").write_text(f"{first}{end}\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    """No other host is looked up, and this process's own credentials would be noticed if they were sent."""
    resolve, hosts = socket.getaddrinfo, set()

    def only_loopback(host, *args, **options):
        hosts.add(host := host.decode() if isinstance(host, bytes) else host)
        assert host == "127.0.0.1"
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(retries, "BACKOFF", (0.001,))
    for name in (
        "AWS_PROFILE",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_SESSION_TOKEN",
        "AZURE_OPENAI_AD_TOKEN",
        "GOOGLE_API_KEY",
    ):
        monkeypatch.setenv(name, "not-the-judges")
    yield
    assert hosts <= {"127.0.0.1"}


def hear(court, gateway, settings, environ=None, path=""):
    """With an `environ`, the judge lists it in `env`, and gets of it what `fusion up` passes on."""
    settings = settings | {"kind": "model", "base_url": gateway.url + path}
    settings |= {"env": list(environ)} if environ else {"key": "MODEL_KEY"}
    config = Config(judges={"j": msgspec.convert(settings, JudgeSettings)})
    return court.hear(environ=variables_for("judge", config, environ or {"MODEL_KEY": KEY}), patience=20, **settings)


def one_call(court, settings, environ=None, path=""):
    with Gateway(VALID) as gateway:
        judged = hear(court, gateway, settings, environ, path)
    assert (judged.abstention, judged.usage.input_tokens, judged.usage.output_tokens) == (None, 100, 20)
    assert judged.usage.usd > 0
    [call] = gateway.calls
    assert "not-the-judges" not in str(call.headers)
    return call


@pytest.mark.parametrize(
    ("wire", "path", "target", "effort"),
    [
        ("chat", "/v1?team=a%20b", "/v1/chat/completions?team=a%20b", '"reasoning_effort": "high"'),
        ("responses", "/v1/responses?team=a", "/v1/responses?team=a", '"effort": "high"'),
        ("anthropic", "/gw/v1/?team=a", "/gw/v1/messages?team=a", '"effort": "high"'),
        ("gemini", "/v1beta?team=a", f"/v1beta/{GEMINI}&team=a", '"thinking_budget": 24576'),
        ("gemini", "/gw/v1", f"/gw/v1/{GEMINI}", '"thinking_budget": 24576'),
    ],
)
def test_a_call_is_streamed_with_its_effort_to_an_address_with_a_query_or_a_version(court, wire, path, target, effort):
    call = one_call(court, WIRES[wire] | {"effort": "high"}, path=path)
    assert call.target == target
    assert wire == "gemini" or call.body["stream"] is True
    assert effort in json.dumps(call.body)
    assert ("minItems" in call.data.decode()) == (wire != "gemini")


@pytest.mark.parametrize("wire", WIRES)
def test_the_highest_effort_reaches_each_wire(court, wire):
    body = json.dumps(one_call(court, WIRES[wire] | {"effort": "max"}).body)
    assert re.search(r'effort": "(x?high|max)"|budget(_tokens)?": [1-9]\d{4}', body)


@pytest.mark.parametrize("model", ["bedrock:judge", "vertex:judge", "openai:azure:judge"])
def test_a_gateways_own_model_may_be_named_after_a_cloud(court, model):
    with Gateway(VALID) as gateway:
        assert hear(court, gateway, {"model": model}, path="/v1").abstention is None
    [call] = gateway.calls
    assert (call.target, call.body["model"]) == ("/v1/chat/completions", model.removeprefix("openai:"))


@pytest.mark.parametrize(("host", "domain"), [("login.microsoftonline.us/", "us"), ("login.chinacloudapi.cn", "cn")])
def test_a_sovereign_cloud_has_its_own_scope(host, domain):
    assert azure_scope(f"https://{host}") == f"https://cognitiveservices.azure.{domain}/.default"


def test_streaming_can_be_turned_off(court):
    assert not one_call(court, WIRES["chat"] | {"stream": False}).body.get("stream")


def test_effort_reaches_a_model_that_the_library_does_not_know(court):
    with Gateway(Reply(VALID, input_tokens=0, output_tokens=0)) as gateway:
        judged = hear(court, gateway, {"model": "azure:prod-judge", "effort": "low"})
    assert gateway.calls[0].body["reasoning_effort"] == "low"
    assert (judged.abstention, judged.usage.estimated) == (None, True)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("fault", [Reply(status=504), Broken(Reply(VALID)), Broken(Reply(VALID), clean=True)])
def test_a_504_or_a_broken_stream_is_tried_again_and_makes_the_cost_an_estimate(court, wire, fault):
    with Gateway(fault, VALID) as gateway:
        judged = hear(court, gateway, WIRES[wire])
    assert (judged.abstention, len(gateway.calls), len(judged.replies), judged.usage.estimated) == (None, 2, 1, True)
    assert judged.usage.input_tokens > 1000 and judged.usage.output_tokens > len(VALID) / 4


def test_streams_that_keep_ending_early_are_not_paid_for_without_end(court):
    with Gateway(Broken(Reply(VALID), clean=True)) as gateway:
        judged = hear(court, gateway, WIRES["chat"])
    assert "`stream = false`" in judged.abstention
    assert (len(gateway.calls), judged.usage.estimated) == (3, True)


def test_what_geminis_schema_no_longer_counts_is_still_counted(court):
    with Gateway(json.dumps(verdict(ranking=["A"])), VALID) as gateway:
        judged = hear(court, gateway, {"model": "google/gemini-2.5-pro"})
    assert judged.abstention is None
    assert b"Items" not in gateway.calls[0].data
    assert b"leaves out entry B" in gateway.calls[1].data


def test_azure_takes_a_key_in_its_own_header(court):
    call = one_call(court, AZURE, {"AZURE_OPENAI_API_KEY": KEY}, "/?api-version=2024-10-21")
    assert call.target == "/openai/deployments/gpt-5/chat/completions?api-version=2024-10-21"
    assert (call.headers["api-key"], call.headers.get("authorization")) == (KEY, None)
    assert call.body["stream_options"]["include_usage"] is True
    assert call.body["response_format"]["json_schema"]["strict"] is True


def test_azure_takes_an_entra_token_as_a_bearer(court):
    call = one_call(court, {"model": "azure-responses:gpt-5"}, {"AZURE_OPENAI_AD_TOKEN": KEY})
    assert (call.target, call.body["model"]) == ("/openai/v1/responses", "gpt-5")
    assert (call.headers["authorization"], call.headers.get("api-key")) == (f"Bearer {KEY}", None)


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("/openai/v1/", "/openai/v1"),
        ("/openai?api-version=preview", "/openai/v1"),
        ("/openai/deployments/other/chat/completions?api-version=2025-01-01-preview", "/openai/deployments/other"),
        ("/team/openai?api-version=2024-10-21", "/team/openai/deployments/judge"),
    ],
)
def test_each_form_of_an_azure_address_is_understood(given, used):
    assert Address.of(f"https://pay.example{given}").on_azure("judge") == f"https://pay.example{used}"


@pytest.fixture
def identity(tmp_path):
    (tmp_path / "identity").write_text(IDENTITY + "\n")
    return str(tmp_path / "identity")


def application(gateway, **credential):
    return {"AZURE_TENANT_ID": "pay", "AZURE_CLIENT_ID": "judge", "AZURE_AUTHORITY_HOST": gateway.url, **credential}


@pytest.mark.parametrize("federated", [False, True])
def test_an_entra_application_signs_in_for_its_token(court, identity, federated):
    credential = {"AZURE_FEDERATED_TOKEN_FILE": identity} if federated else {"AZURE_CLIENT_SECRET": KEY}
    with Gateway(VALID) as gateway:
        assert hear(court, gateway, AZURE, application(gateway, **credential)).abstention is None
    [sign_in], [call] = gateway.sign_ins, gateway.calls
    kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
    proof = {"client_assertion_type": kind, "client_assertion": IDENTITY} if federated else {"client_secret": KEY}
    scope = "https://cognitiveservices.azure.com/.default"
    assert sign_in.target == "/pay/oauth2/v2.0/token"
    assert sign_in.form == {"grant_type": "client_credentials", "client_id": "judge", "scope": scope, **proof}
    assert (call.target, call.headers["authorization"]) == ("/openai/v1/chat/completions", f"Bearer {ISSUED}")


@pytest.mark.parametrize("session", [{}, {"AWS_SESSION_TOKEN": IDENTITY}])
def test_bedrock_is_sent_a_signed_request(court, session):
    environ = {"AWS_ACCESS_KEY_ID": "AKIAJUDGE0123456789", "AWS_SECRET_ACCESS_KEY": KEY, **session}
    call = one_call(court, BEDROCK | {"headers": {"X-Team": "pay"}, "effort": "low"}, environ, "/gw/v1?team=a+b/c")
    assert call.target == f"/gw/v1{CONVERSE}?team=a%20b%2Fc"
    assert call.signed_with("AKIAJUDGE0123456789", KEY, "eu-west-1")
    assert not call.signed_with("AKIAJUDGE0123456789", KEY + "x", "eu-west-1")
    assert (call.headers.get("x-amz-security-token"), call.headers["x-team"]) == (
        session.get("AWS_SESSION_TOKEN"),
        "pay",
    )
    assert [message["role"] for message in call.body["messages"]] == ["user"]
    assert call.body["outputConfig"]["textFormat"]["type"] == "json_schema"
    assert call.body["additionalModelRequestFields"]["thinking"]["type"] == "enabled"


def test_bedrock_takes_its_own_key_as_a_bearer(court):
    call = one_call(court, BEDROCK, {"AWS_BEARER_TOKEN_BEDROCK": KEY})
    assert (call.target, call.headers["authorization"]) == (CONVERSE, f"Bearer {KEY}")


def role(gateway, identity):
    arn, sts = "arn:aws:iam::123456789012:role/judge", f"{gateway.url}/sts"
    return {"AWS_WEB_IDENTITY_TOKEN_FILE": identity, "AWS_ROLE_ARN": arn, "AWS_ENDPOINT_URL_STS": sts}


def test_a_web_identity_is_exchanged_for_keys_even_after_an_outage(court, identity):
    with Gateway(VALID, refusals=[Reply(status=504)]) as gateway:
        judged = hear(court, gateway, BEDROCK, role(gateway, identity))
    assert judged.usage.usd > 0
    [_, sign_in], [call] = gateway.sign_ins, gateway.calls
    assert sign_in.form == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": "arn:aws:iam::123456789012:role/judge",
        "RoleSessionName": "fusion-judge",
        "WebIdentityToken": IDENTITY,
    }
    assert call.signed_with(ISSUED_ID, ISSUED_SECRET, "eu-west-1")
    assert call.headers["x-amz-security-token"] == ISSUED


@pytest.mark.parametrize("by", ["the token service", "the model"])
def test_a_refusal_names_the_variable_and_no_secret_that_was_read_or_issued(court, identity, by):
    refusals = [Reply(f"bad {IDENTITY}", status=400)] if by == "the token service" else []
    with Gateway(Reply(f"bad {ISSUED} {ISSUED_SECRET}", status=403), refusals=refusals) as gateway:
        judged = hear(court, gateway, BEDROCK, role(gateway, identity))
    assert "refused the credential (AWS_WEB_IDENTITY_TOKEN_FILE)" in judged.abstention
    assert "bad [redacted]" in judged.abstention
    assert not any(secret in judged.abstention for secret in (IDENTITY, ISSUED, ISSUED_SECRET))
    assert (len(gateway.sign_ins), judged.usage.usd) == (1, 0)


def test_vertex_takes_an_access_token_for_gemini_and_for_claude(court):
    gemini = one_call(court, VERTEX, {"GOOGLE_OAUTH_ACCESS_TOKEN": KEY}, "/v1beta1?team=a")
    assert gemini.target == f"/v1beta1/projects/pay-1/locations/global/publishers/google/{GEMINI}&team=a"
    assert gemini.body["generationConfig"]["responseMimeType"] == "application/json"
    assert b"Items" not in gemini.data
    claude = one_call(court, VERTEX_CLAUDE, {"GOOGLE_OAUTH_ACCESS_TOKEN": KEY}, "/v1")
    route = "/v1/projects/pay-1/locations/us-east5/publishers/anthropic/models/claude-sonnet-4-5@20250929"
    assert claude.target.partition("?")[0] == f"{route}:streamRawPredict"
    assert (claude.body["anthropic_version"], "model" in claude.body) == ("2026-10-21", False)
    for call in (gemini, claude):
        assert (call.headers["authorization"], call.headers.get("x-goog-api-key")) == (f"Bearer {KEY}", None)


def test_a_service_account_signs_in_from_a_file_or_a_variable(court, tmp_path):
    key, email = rsa.generate_private_key(65537, 2048), "judge@pay-1.example"
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    with Gateway(VALID) as gateway:
        account = {"type": "service_account", "client_email": email, "private_key": pem.decode()}
        text, path = json.dumps(account | {"token_uri": f"{gateway.url}/token"}), tmp_path / "account.json"
        path.write_text(text)
        for environ in ({"GOOGLE_CREDENTIALS": text}, {"GOOGLE_APPLICATION_CREDENTIALS": str(path)}):
            assert hear(court, gateway, VERTEX, environ).abstention is None
            form, call = gateway.sign_ins.pop().form, gateway.calls.pop()
            assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            claims = jwt.decode(form["assertion"], key.public_key(), ["RS256"], audience=GOOGLE)
            assert (claims["iss"], claims["scope"]) == (email, "https://www.googleapis.com/auth/cloud-platform")
            assert call.target == f"/v1/projects/pay-1/locations/global/publishers/google/{GEMINI}"
            assert call.headers["authorization"] == f"Bearer {ISSUED}"


@pytest.mark.parametrize(
    ("environ", "reason"),
    [
        ({"GOOGLE_CREDENTIALS": '{"type": "authorized_user"}'}, "GOOGLE_CREDENTIALS holds no service account's key"),
        (
            {"GOOGLE_APPLICATION_CREDENTIALS": '{"private_key": "abc"}'},
            "GOOGLE_APPLICATION_CREDENTIALS names cannot be",
        ),
    ],
)
def test_a_credential_that_cannot_be_used_is_named_and_not_quoted(court, environ, reason):
    with Gateway(VALID) as gateway:
        judged = hear(court, gateway, VERTEX, environ)
    assert reason in judged.abstention
    assert ("private_key" in judged.abstention, gateway.calls, judged.usage.usd) == (False, [], 0)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (AZURE, "needs `base_url`"),
        ({"model": BEDROCK["model"]}, "needs `region`"),
        ({"model": VERTEX["model"]}, "needs `project`"),
        (BEDROCK, "set AWS_BEARER_TOKEN_BEDROCK"),  # AWS's keys are set, but it does not name them
        (BEDROCK | {"env": ["AWS_SECRET_ACCESS_KEY"]}, "needs AWS_ACCESS_KEY_ID"),
        (BEDROCK | {"env": ["AWS_ACCESS_KEY_ID"]}, "add AWS_SECRET_ACCESS_KEY"),
        (VERTEX | {"env": ["GOOGLE_CREDENTIALS"]}, "set GOOGLE_CREDENTIALS"),
        (AZURE | {"base_url": "http://127.0.0.1:port"}, "`base_url` is no address"),
        ({"model": "local", "base_url": "localhost:8098/v1"}, "must start with http://"),
        ({"model": "bedrock:x", "base_url": "http://127.0.0.1:1", "key": "AWS_SECRET_ACCESS_KEY"}, "needs `region`"),
        (BEDROCK | {"key": "PASTED"}, "PASTED is not one line of ASCII"),
        (VERTEX | {"vars": {"TEAM": "pay"}}, "set GOOGLE_OAUTH_ACCESS_TOKEN"),
    ],
)
def test_doctor_says_what_a_judge_on_a_cloud_lacks(settings, problem):
    environ = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": KEY, "PASTED": f"“{KEY}”"}
    assert problem in lacking(JudgeSettings("model", **settings), environ)


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        (BEDROCK, "bedrock-runtime.eu-west-1.amazonaws.com"),
        (VERTEX, "aiplatform.googleapis.com"),
        (VERTEX_CLAUDE, "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_the_region_gives_the_address(settings, host):
    model = open_model(JudgeSettings("model", **settings), ModelAccess(), httpx2.AsyncClient())  # nothing is sent
    assert Address.of(model.base_url).origin == f"https://{host}"


def test_doctor_offers_an_inquiry_and_asks_for_a_verdict_of_real_size(court, tmp_path):
    marks = [{"id": f"C{number}", "satisfied": True, "reason": "It is."} for number in range(1, 9)]
    filed = verdict(
        assessments=[{"label": label, "criteria": marks} for label in "ABCDE"],
        ranking=list("BACDE"),
        recommendation={"action": "ship", "label": "B", "reason": "It adds."},
    )
    inquiry = {"inquiry": {"reads": [{"path": "calc.py", "label": "B"}]}}
    base = Base(**dict.fromkeys(Base.__struct_fields__, "0" * 40))
    probes = Probes(Config(), base, court.store, open_sandbox({}, hidden=[]), tmp_path, tmp_path)
    with Gateway(json.dumps(inquiry), json.dumps(filed)) as gateway:
        judged, found = probes.judge(JudgeSettings("model", "local", base_url=gateway.url))
    assert (found.ranking[0], judged.usage.input_tokens) == (RIGHT, 200)
    fields = gateway.calls[0].body["response_format"]["json_schema"]["schema"]["properties"]
    assert "inquiry" in fields
    assert fields["assessments"]["anyOf"][0]["minItems"] == 5


@pytest.mark.parametrize(
    "name", ["arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1", "jury-4.6"]
)
def test_a_bedrock_name_that_hides_its_model_keeps_effort_and_room_to_reply(court, name):
    too_many = Reply("The maximum tokens you requested exceeds the model limit of 10000", status=400)
    with Gateway(too_many, VALID) as gateway:
        judged = hear(court, gateway, BEDROCK | {"model": f"bedrock:{name}", "effort": "high"})
    first, second = (call.body for call in gateway.calls)
    assert first["additionalModelRequestFields"]["output_config"] == {"effort": "high"}
    assert first["inferenceConfig"]["maxTokens"] == 32_000
    assert (judged.abstention, second.get("inferenceConfig", {}).get("maxTokens")) == (None, None)
