import asyncio
import base64
import hmac
import json
import time

import jwt
import msgspec
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import Unavailable
from fusion_contracts.settings.server import OidcSettings, ServerSettings
from fusion_lead.api.auth import oidc
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.auth.principal import Principal
from support.issuer import AUDIENCE, NEW_KEY, running_issuer


@pytest.fixture
def issuer():
    with running_issuer() as issuer:
        yield issuer


def identify(issuer, token, **settings):
    authenticator = Authenticator(ServerSettings(oidc=OidcSettings(issuer.url, AUDIENCE, **settings)), {})
    return asyncio.run(authenticator.identify(token))


class Verifier:
    """The lead's side, on a clock that the test moves."""

    def __init__(self, issuer):
        self.now = 0.0
        self._issuer = oidc.Issuer(OidcSettings(issuer.url, AUDIENCE), lambda: self.now)

    def name(self, token):
        return asyncio.run(self._issuer.identify(token)).name


@pytest.mark.parametrize("algorithm", NEW_KEY)
def test_a_signed_token_gives_its_name_roles_and_projects(issuer, algorithm):
    issuer.add_key("second", algorithm)
    token = issuer.token("second", roles=["read", "approve", "admin"], projects=["search", "payments"])
    assert identify(issuer, token) == Principal("reviewer-7", {"read", "approve"}, ["payments", "search"])


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"exp": time.time() - 3600}, "expired"),
        ({"exp": None}, "exp"),
        ({"nbf": time.time() + 86400}, "not yet valid"),
        ({"aud": "another-app"}, "Audience"),
        ({"aud": None}, "aud"),
        ({"iss": "http://127.0.0.1"}, "issuer"),
        ({"iss": None}, "iss"),
        ({"sub": None}, "names nobody"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_token_for_another_time_audience_or_issuer_is_refused(issuer, claims, cause):
    with pytest.raises(Unauthenticated, match=cause):
        identify(issuer, issuer.token(**claims))


@pytest.mark.parametrize("algorithm", NEW_KEY)
def test_a_token_signed_with_another_key_is_refused(issuer, algorithm):
    with pytest.raises(Unauthenticated):
        identify(issuer, jwt.encode(issuer.claims(), NEW_KEY[algorithm](), algorithm, {"kid": "first"}))


@pytest.mark.parametrize("algorithm", ["none", "HS256", None, ["ES256"]])
def test_only_asymmetric_algorithms_count(issuer, algorithm):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(part(json.dumps(one).encode()) for one in ({"alg": algorithm, "kid": "first"}, issuer.claims()))
    public = issuer.keys["first"][1].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    signature = hmac.digest(public, signed, "sha256") if algorithm == "HS256" else b""
    with pytest.raises(Unauthenticated, match="asymmetric"):
        identify(issuer, (signed + b"." + part(signature)).decode())


@pytest.mark.parametrize("token", ["..", "a.b.c", "é.é.é", "W10.W10.W10", "\ud800.."], ids=ascii)
def test_what_only_looks_like_a_jwt_is_refused(issuer, token):
    with pytest.raises(Unauthenticated):
        identify(issuer, token)


def test_claims_may_be_nested_named_by_url_or_given_as_words(issuer):
    token = issuer.token(
        email="ci@example.com", realm={"roles": "submit read"}, **{"https://example.com/t": ["search"]}
    )
    found = identify(
        issuer, token, name_claim="email", roles_claim="realm.roles", projects_claim="https://example.com/t"
    )
    assert found == Principal("ci@example.com", {"submit", "read"}, ["search"])


@pytest.mark.parametrize("projects", [None, ["*"], "*", ["../all"], {"payments": True}, [7]])
def test_no_claim_gives_every_project(issuer, projects):
    assert identify(issuer, issuer.token(projects=projects)).projects == []


def test_a_new_key_is_taken_up_and_a_withdrawn_one_dropped(issuer):
    lead, old = Verifier(issuer), issuer.token()
    assert lead.name(old)
    issuer.add_key("second")
    lead.now += oidc.PAUSE_SECONDS
    assert lead.name(issuer.token("second"))
    del issuer.keys["first"]
    lead.now += oidc.FRESH_SECONDS + 1
    with pytest.raises(Unauthenticated, match="no key"):
        lead.name(old)


def test_unknown_key_ids_do_not_flood_the_issuer(issuer):
    lead = Verifier(issuer)
    for number in range(5):
        with pytest.raises(Unauthenticated):
            lead.name(jwt.encode(issuer.claims(), issuer.keys["first"][1], "ES256", {"kid": f"made-up-{number}"}))
    assert issuer.key_fetches == 1


def test_known_keys_outlast_a_short_outage_of_the_issuer_but_not_a_long_one(issuer):
    lead, token = Verifier(issuer), issuer.token()
    assert lead.name(token)
    issuer.down = True
    lead.now = oidc.FRESH_SECONDS + 1
    assert lead.name(token)
    lead.now = oidc.STALE_SECONDS + 1
    with pytest.raises(Unavailable, match="signing keys cannot be fetched"):
        lead.name(token)
    issuer.down = False
    lead.now += oidc.PAUSE_SECONDS
    assert lead.name(token)


def test_discovery_must_name_the_same_issuer_unless_the_keys_are_given(issuer, caplog):
    issuer.calls_itself = "https://other.example.com"
    with pytest.raises(Unavailable):
        identify(issuer, issuer.token())
    assert "calls itself https://other.example.com" in caplog.text
    assert identify(issuer, issuer.token(), jwks_url=issuer.url + "/keys").name == "reviewer-7"


@pytest.mark.parametrize("address", ["http://id.example.com", "http://127.0.0.1.example.com", "id.example.com"])
def test_an_issuer_beyond_loopback_needs_https(address):
    with pytest.raises(msgspec.ValidationError, match="issuer"):
        msgspec.convert({"issuer": address, "audience": AUDIENCE}, OidcSettings)
