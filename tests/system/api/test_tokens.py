import asyncio
import hashlib

import msgspec
import pytest

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import BadInput
from fusion_contracts.settings.server import ServerSettings
from fusion_lead.api.auth.authenticator import Authenticator
from fusion_lead.api.auth.principal import Principal

READS = {"roles": ["read"], "projects": ["payments"]}


def authenticator(tokens, **environ):
    return Authenticator(msgspec.convert({"tokens": tokens}, ServerSettings), environ)


def test_a_token_is_named_by_its_variable_or_its_hash():
    hashed = {"sha256": hashlib.sha256(b"two").hexdigest(), "roles": ["approve"], "projects": ["*"]}
    known = authenticator(
        {"ci": READS | {"env": "CI_TOKEN"}, "release": hashed}, CI_TOKEN="one\n", FUSION_TOKEN="three"
    )
    assert [asyncio.run(known.identify(token)) for token in ("one", "two", "three")] == [
        Principal("ci", {"read"}, ["payments"]),
        Principal("release", {"approve"}, None),
        Principal("operator", {"submit", "read", "approve"}, None),
    ]


@pytest.mark.parametrize("token", [None, "", " ", "tw", "two ", "a.b.c", hashlib.sha256(b"two").hexdigest()])
def test_nothing_else_is_a_token_not_even_the_hash(token):
    known = authenticator({"ci": READS | {"sha256": hashlib.sha256(b"two").hexdigest()}}, FUSION_TOKEN=" ")
    with pytest.raises(Unauthenticated):
        asyncio.run(known.identify(token))


@pytest.mark.parametrize(
    "table", [READS, READS | {"token": "in-clear"}, READS | {"sha256": "in-clear"}, {"env": "T", "roles": ["read"]}]
)
def test_a_table_holds_no_token_in_clear_and_must_name_its_projects(table):
    with pytest.raises(msgspec.ValidationError):
        authenticator({"ci": table})


def test_an_unset_variable_stops_the_lead_by_name():
    with pytest.raises(BadInput, match=r"server\.tokens\.ci: the variable CI_TOKEN is not set"):
        authenticator({"ci": READS | {"env": "CI_TOKEN"}})


def test_two_identities_cannot_share_a_token():
    with pytest.raises(BadInput, match="operator has the same token") as refusal:
        authenticator({"ci": READS | {"env": "CI_TOKEN"}}, CI_TOKEN="shared-secret", FUSION_TOKEN="shared-secret")
    assert "shared-secret" not in str(refusal.value)
