"""Exchanges a judge's credential for the short-lived one that its cloud takes. Each try does so anew."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import quote
from xml.etree import ElementTree

import httpx2
import jwt
import msgspec
from pydantic_ai import exceptions

from fusion_agents.program.preset import Key, ModelAccess
from fusion_agents.program.providers import NO_KEY
from fusion_agents.program.untrusted import json_object, text_at
from fusion_contracts.confidential import Confidential
from fusion_contracts.settings.judges import JudgeSettings
from fusion_workspace.project.secrets import Secrets

_SECONDS = 20
_LIFETIME = 3600
_GOOGLE = "https://oauth2.googleapis.com/token"


class Token(Confidential, frozen=True):
    """What a request is authorised with."""

    value: str = NO_KEY  # a key, a bearer token or AWS's secret key
    entra: bool = False
    aws_key_id: str | None = None
    aws_session: str | None = None


class _ServiceAccount(msgspec.Struct):
    type: Literal["service_account"]
    client_email: str
    private_key: str
    private_key_id: str = ""
    token_uri: str = _GOOGLE


async def token_for(judge: JudgeSettings, access: ModelAccess, secrets: Secrets) -> Token:
    """Every secret that is read or received on the way is added to `secrets`, even if the exchange fails."""
    key, values = access.key, access.passed
    if key is None:
        return Token()
    match judge.provider_and_model()[0].removesuffix("-responses"), key.variable:
        case "azure", "AZURE_OPENAI_AD_TOKEN":
            token = Token(key.value, entra=True)
        case "azure", "AZURE_CLIENT_SECRET" | "AZURE_FEDERATED_TOKEN_FILE":
            token = await _from_entra(key, values, secrets)
        case "bedrock", "AWS_SECRET_ACCESS_KEY":
            session = values.get("AWS_SESSION_TOKEN") or None
            token = Token(key.value, aws_key_id=values["AWS_ACCESS_KEY_ID"], aws_session=session)
        case "bedrock", "AWS_WEB_IDENTITY_TOKEN_FILE":
            token = await _from_sts(judge, key, values, secrets)
        case "vertex", "GOOGLE_APPLICATION_CREDENTIALS" | "GOOGLE_CREDENTIALS":
            token = await _from_google(key, secrets)
        case _:
            return Token(key.value)
    secrets.add(key.variable, *filter(None, [token.value, token.aws_key_id, token.aws_session]))
    return token


async def _from_entra(key: Key, values: Mapping[str, str], secrets: Secrets) -> Token:
    host = values.get("AZURE_AUTHORITY_HOST") or "https://login.microsoftonline.com"
    form = {
        "grant_type": "client_credentials",
        "client_id": values["AZURE_CLIENT_ID"],
        "scope": azure_scope(host),
    }
    if key.variable == "AZURE_CLIENT_SECRET":
        form["client_secret"] = key.value
    else:
        form["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        form["client_assertion"] = _read(key, secrets)
    url = f"{host.rstrip('/')}/{quote(values['AZURE_TENANT_ID'], safe='')}/oauth2/v2.0/token"
    return Token(await _bearer(url, form), entra=True)


def azure_scope(authority: str) -> str:
    """The scope of Azure OpenAI in the cloud that this token service belongs to."""
    domain = authority.rstrip("/").rpartition(".")[2].lower()
    return f"https://cognitiveservices.azure.{domain if domain in ('us', 'cn') else 'com'}/.default"


async def _from_sts(judge: JudgeSettings, key: Key, values: Mapping[str, str], secrets: Secrets) -> Token:
    url = values.get("AWS_ENDPOINT_URL_STS") or f"https://sts.{judge.region}.amazonaws.com"
    form = {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": values["AWS_ROLE_ARN"],
        "RoleSessionName": "fusion-judge",
        "WebIdentityToken": _read(key, secrets),
    }
    try:
        granted = ElementTree.fromstring(await _post(url, form))
    except ElementTree.ParseError:
        raise _no_token(url) from None
    name, secret, session = (
        granted.findtext(f".//{{*}}{tag}") for tag in ("AccessKeyId", "SecretAccessKey", "SessionToken")
    )
    if not (name and secret and session):
        raise _no_token(url)
    return Token(secret, aws_key_id=name, aws_session=session)


async def _from_google(key: Key, secrets: Secrets) -> Token:
    text = key.value if key.variable == "GOOGLE_CREDENTIALS" else _read(key, secrets)
    now = int(time.time())
    try:
        account = msgspec.json.decode(text, type=_ServiceAccount)
        scope = "https://www.googleapis.com/auth/cloud-platform"
        claims = {
            "iss": account.client_email,
            "scope": scope,
            "aud": _GOOGLE,  # even if it is sent to a private endpoint
            "iat": now,
            "exp": now + _LIFETIME,
        }
        assertion = jwt.encode(claims, account.private_key, "RS256", {"kid": account.private_key_id})
    except (ValueError, TypeError, msgspec.DecodeError, jwt.PyJWTError) as error:
        raise exceptions.UserError(f"{key.variable} holds no service account's key: {error}") from None
    secrets.add(key.variable, account.private_key, assertion)
    form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
    return Token(await _bearer(account.token_uri, form))


def _read(key: Key, secrets: Secrets) -> str:
    try:
        text = Path(key.value).read_text("utf-8", errors="replace").strip()
    except OSError as error:  # its value is not quoted, as it may be the credential itself
        raise exceptions.UserError(f"the file that {key.variable} names cannot be read: {error.strerror}") from None
    if not text:
        raise exceptions.UserError(f"the file that {key.variable} names is empty")
    secrets.add(key.variable, text)
    return text


async def _bearer(url: str, form: Mapping[str, str]) -> str:
    token = text_at(json_object(await _post(url, form)), "access_token")
    if not token:
        raise _no_token(url)
    return token


async def _post(url: str, form: Mapping[str, str]) -> bytes:
    try:
        async with httpx2.AsyncClient(timeout=_SECONDS) as http:
            response = await http.post(url, data=form)
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol) as error:
        raise exceptions.UserError(f"the token service's address {url} cannot be used: {error}") from None
    except httpx2.RequestError as error:
        raise exceptions.ModelUnavailableError("", f"the token service {url} cannot be reached ({error!r})") from None
    if response.is_success:
        return response.content
    passing = response.status_code == 429 or response.is_server_error
    failure = exceptions.ModelUnavailableError if passing else exceptions.ModelAuthenticationError
    raise failure("", f"the token service {url} answered HTTP {response.status_code} {response.text}")


def _no_token(url: str) -> exceptions.UserError:
    return exceptions.UserError(f"the token service {url} answered without a token")
