"""S3 as a cloud gives it: keys that expire, regions, and failures that come with a 200. All on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from minio.credentials import AssumeRoleProvider
from msgspec.structs import replace

from fusion_contracts.errors import Broken, Unavailable
from fusion_runtime.cluster.endpoints import S3Endpoint
from fusion_runtime.process.health import check_store
from fusion_runtime.process.worker import for_jobs
from fusion_runtime.store.s3 import S3Store
from support.servers import s3_as

KEYS = """<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>{0.access_key}</AccessKeyId>
<SecretAccessKey>{0.secret_key}</SecretAccessKey><SessionToken>{0.session_token}</SessionToken>
<Expiration>{1}-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult>
</AssumeRoleWithWebIdentityResponse>"""


@contextmanager
def serving(answer):
    """A server whose status and body are `answer(method, path, body)`."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, text = answer(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.send_response(status)
            self.send_header("ETag", '"part"')
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def temporary_keys(servers, *actions):
    """Keys from MinIO's own token service: the gate's rights, narrowed to these actions."""
    gate = s3_as(servers, "gate")
    allowed = {"Effect": "Allow", "Action": list(actions), "Resource": ["arn:aws:s3:::*"]}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    keys = {"access_key": gate.access_key, "secret_key": gate.secret_key}
    return AssumeRoleProvider(sts_endpoint=gate.url, policy=policy, region=gate.region, **keys).retrieve()


def with_session(servers, keys):
    names = {"ACCESS_KEY": keys.access_key, "SECRET_KEY": keys.secret_key, "SESSION_TOKEN": keys.session_token}
    return S3Endpoint.read(servers.variables("gate") | {f"FUSION_S3_{k}": v for k, v in names.items()}, "gate")


def test_a_session_token_goes_with_its_keys(servers):
    endpoint = with_session(servers, temporary_keys(servers, "s3:*"))
    store = S3Store(endpoint)
    assert store.get("evidence", store.put("evidence", b"by session")) == b"by session"
    with pytest.raises(Broken):
        S3Store(replace(endpoint, session_token=None)).put("evidence", b"without")


def test_credentials_that_can_do_nothing_are_not_ready(servers):
    for useless in ("s3:GetBucketLocation", "s3:PutObject"):
        with pytest.raises(Broken, match="policy"):
            check_store("gate", S3Store(with_session(servers, temporary_keys(servers, useless))))
    check_store("gate", S3Store(s3_as(servers, "gate")))


@pytest.mark.parametrize("prefix", ["FUSION_S3", "AWS"])
def test_a_web_identity_is_exchanged_again_when_its_keys_expire(servers, tmp_path, prefix):
    keys, asked, token = temporary_keys(servers, "s3:*"), [], tmp_path / "token"

    def exchange(_, path, body):
        form = dict(parse_qsl(body.decode()))
        asked.append((path, form["Action"], form["RoleArn"], form["WebIdentityToken"]))
        if form["WebIdentityToken"] == "stale-token":
            return 400, "<ErrorResponse><Error><Code>ExpiredTokenException</Code></Error></ErrorResponse>"
        return 200, KEYS.format(keys, 2001 if form["WebIdentityToken"] == "first" else 2999)

    with serving(exchange) as sts:
        variables = {"FUSION_S3_URL": s3_as(servers, "gate").url, "FUSION_S3_STS_URL": sts}
        variables |= {f"{prefix}_WEB_IDENTITY_TOKEN_FILE": str(token), f"{prefix}_ROLE_ARN": "gate-role"}
        store = S3Store(S3Endpoint.read(variables, "gate"))
        with pytest.raises(Unavailable, match="token cannot be read"):
            store.put("evidence", b"x")
        token.write_text("stale-token")
        with pytest.raises(Unavailable, match="says ExpiredTokenException") as refusal:
            store.put("evidence", b"x")
        for text in ("first", "second", "unneeded"):
            token.write_text(text + "\n")
            store.put("evidence", text.encode())
    assert asked == [("/", "AssumeRoleWithWebIdentity", "gate-role", t) for t in ("stale-token", "first", "second")]
    assert "stale-token" not in str(refusal.value)
    assert str(token) not in for_jobs(variables).values()


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("s3.eu-west-1.amazonaws.com", "eu-west-1"),
        ("s3-fips.dualstack.us-gov-east-1.amazonaws.com", "us-gov-east-1"),
        ("bucket.vpce-1a2b.s3.ap-south-1.vpce.amazonaws.com", "ap-south-1"),
        ("s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("s3.amazonaws.com", "as-set"),
        ("s3.eu-west-1.example.com", "as-set"),
    ],
)
def test_the_region_is_the_one_that_an_aws_address_names(host, region):
    """Only the variables are read: no client is made."""
    variables = {"FUSION_S3_URL": f"https://{host}", "FUSION_S3_SECRET_KEY": "x", "FUSION_S3_REGION": "as-set"}
    endpoint = S3Endpoint.read(variables | {"AWS_WEB_IDENTITY_TOKEN_FILE": "an agent's"}, "gate")
    assert (endpoint.region, endpoint.identity) == (region, None)


def test_the_region_has_a_default():
    variables = {"FUSION_S3_URL": "http://127.0.0.1:9000", "FUSION_S3_SECRET_KEY": "x"}
    assert S3Endpoint.read(variables, "gate").region == "us-east-1"


@pytest.mark.parametrize("ending", ["<Error><Code>InternalError</Code></Error>", "  "])
def test_an_upload_whose_parts_were_not_joined_fails_and_is_aborted(ending):
    methods = []

    def store(method, path, _):
        methods.append(method)
        if "uploads" in path:
            return 200, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
        return 200, ending if method == "POST" else ""

    with serving(store) as url, pytest.raises(Unavailable, match="failed to join"):
        S3Store(S3Endpoint(url, "user", "secret")).put("trees", bytes(17 << 20))
    assert methods == ["POST", "PUT", "PUT", "POST", "DELETE"]
