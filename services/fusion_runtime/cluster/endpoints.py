"""Where NATS and S3 are, and how to log in, as a service's variables say."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from fusion_contracts.confidential import Confidential
from fusion_contracts.errors import BadInput
from fusion_runtime.cluster import permissions

_REGION = "us-east-1"
_AWS = re.compile(r"(?:.+\.)?s3(?:-fips)?(?:\.dualstack)?(?:\.([a-z-]+-\d+))?(?:\.vpce)?\.(amazonaws\.com(?:\.cn)?)")


class NatsEndpoint(Confidential, frozen=True):
    urls: tuple[str, ...]
    service: str
    user: str
    password: str | None = None
    tls: ssl.SSLContext | None = None

    @classmethod
    def read(cls, environ: Mapping[str, str], service: str) -> "NatsEndpoint":
        listed = required(environ, "FUSION_NATS_URL", "the address of NATS, such as nats://nats:4222").split(",")
        urls = tuple(_url("FUSION_NATS_URL", url.strip(), ("nats", "tls")) for url in listed)
        certificate, key = environ.get("FUSION_NATS_CERT"), environ.get("FUSION_NATS_KEY")
        tls = None
        if certificate or environ.get("FUSION_NATS_CA") or any(url.startswith("tls:") for url in urls):
            tls = _trusting(environ, "FUSION_NATS_CA")
            try:
                if certificate:
                    tls.load_cert_chain(certificate, key or None)
            except OSError as error:
                raise BadInput(f"FUSION_NATS_CERT and FUSION_NATS_KEY must name a pair of PEM files: {error}") from None
        user = secret(environ, "FUSION_NATS_USER") or service
        return cls(urls, service, user, secret(environ, "FUSION_NATS_PASSWORD"), tls)


class WebIdentity(Struct, frozen=True):
    """A token in a file, which a token service exchanges for keys that expire."""

    token_file: Path
    role: str | None
    sts_url: str
    session: str
    tls: ssl.SSLContext | None = None


class S3Endpoint(Confidential, frozen=True):
    url: str
    access_key: str
    secret_key: str
    region: str = _REGION
    prefix: str = permissions.BUCKET_PREFIX
    tls: ssl.SSLContext | None = None
    session_token: str | None = None
    identity: WebIdentity | None = None  # if set, the keys above are not used

    @classmethod
    def read(cls, environ: Mapping[str, str], service: str) -> "S3Endpoint":
        url = required(environ, "FUSION_S3_URL", "the address of the store, such as http://minio:9000")
        url = _url("FUSION_S3_URL", url, ("http", "https"))
        if environ.get("FUSION_S3_CA") and url.startswith("http:"):
            raise BadInput("FUSION_S3_CA is set, but FUSION_S3_URL is not encrypted. Use https://, or unset it.")
        aws = _AWS.fullmatch(urlsplit(url).hostname or "")
        region = (aws[1] if aws else None) or environ.get("FUSION_S3_REGION") or _REGION
        tls = _trusting(environ, "FUSION_S3_CA") if url.startswith("https:") else None
        if variable := identity_variable(environ):
            own = f"https://sts.{region}.{aws[2]}" if aws else url  # MinIO and Ceph are their own token service
            sts = _url("FUSION_S3_STS_URL", environ.get("FUSION_S3_STS_URL") or own, ("http", "https"))
            role = environ.get("FUSION_S3_ROLE_ARN") or environ.get("AWS_ROLE_ARN") or None
            trust = None if aws else tls  # a private authority for the store does not sign for AWS
            identity = WebIdentity(Path(environ[variable]), role, sts, permissions.s3_user(service), trust)
            return cls(url, role or "the web identity", "", region, bucket_prefix(environ), tls, identity=identity)
        meaning = "this service's secret key for the store, or set FUSION_S3_WEB_IDENTITY_TOKEN_FILE"
        return cls(
            url,
            secret(environ, "FUSION_S3_ACCESS_KEY") or permissions.s3_user(service),
            required(environ, "FUSION_S3_SECRET_KEY", meaning),
            region,
            bucket_prefix(environ),
            tls,
            secret(environ, "FUSION_S3_SESSION_TOKEN"),
        )


def identity_variable(environ: Mapping[str, str]) -> str | None:
    """The variable that names the store's web identity token. EKS sets AWS's, which counts only without a key."""
    if environ.get("FUSION_S3_WEB_IDENTITY_TOKEN_FILE"):
        return "FUSION_S3_WEB_IDENTITY_TOKEN_FILE"
    keyed = environ.get("FUSION_S3_SECRET_KEY", "").strip() or environ.get("FUSION_S3_SECRET_KEY_FILE")
    return "AWS_WEB_IDENTITY_TOKEN_FILE" if environ.get("AWS_WEB_IDENTITY_TOKEN_FILE") and not keyed else None


def bucket_prefix(environ: Mapping[str, str]) -> str:
    prefix = environ.get("FUSION_S3_PREFIX") or permissions.BUCKET_PREFIX
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,50}", prefix):
        raise BadInput(f"FUSION_S3_PREFIX is {prefix!r}. Use up to 51 small letters, digits and hyphens.")
    return prefix


def secret(environ: Mapping[str, str], name: str) -> str | None:
    """The variable's value, or else the text of the file that `NAME_FILE` names."""
    if value := environ.get(name, "").strip():
        return value
    if not (path := environ.get(f"{name}_FILE")):
        return None
    try:
        return Path(path).read_text().strip() or None
    except (OSError, UnicodeError) as error:
        raise BadInput(f"{name}_FILE names {path}, which cannot be read as text: {error}") from None


def required(environ: Mapping[str, str], name: str, meaning: str) -> str:
    if value := secret(environ, name):
        return value
    raise BadInput(f"{name} is not set. Set it to {meaning}.")


def _url(variable: str, url: str, schemes: tuple[str, str]) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        has_more = "@" in parts.netloc or parts.path.strip("/") or parts.query
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and not has_more:
            return f"{parts.scheme}://{parts.netloc}"
    # The value is never shown, since it may hold a password.
    shape = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
    raise BadInput(f"{variable} must be {shape}, with no path and no credentials.")


def _trusting(environ: Mapping[str, str], variable: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=environ.get(variable) or None)
    except OSError as error:
        raise BadInput(f"{variable} names {environ[variable]}, which is no PEM file of authorities: {error}") from None
