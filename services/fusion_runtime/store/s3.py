"""Artifacts and notes in any S3, by plain calls: get, put, head, delete and list."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError

import urllib3
from minio import Minio
from minio.datatypes import CompleteMultipartUploadResult
from minio.error import MinioException, S3Error

from fusion_contracts.errors import Broken, MissingArtifact, Unavailable
from fusion_contracts.messages.subjects import Bucket
from fusion_runtime.cluster.endpoints import S3Endpoint
from fusion_runtime.store import CHUNK, Store, artifact_key, missing
from fusion_runtime.store.credentials import provider_for
from fusion_runtime.system.files import digest_of_file

_PART = 16 * CHUNK  # the most of an upload that is in memory at once
_FULL = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")
# A store that is starting, or not yet provisioned, says these too. Work is kept until the operator has seen to it.
_NOT_YET = {
    "NoSuchBucket": "has `fusion provision` run?",
    "InvalidAccessKeyId": "check FUSION_S3_ACCESS_KEY, and that `fusion provision` has run",
    "SignatureDoesNotMatch": "check FUSION_S3_SECRET_KEY",
    "ExpiredToken": "renew FUSION_S3_SESSION_TOKEN, or check this machine's clock",
    "InvalidToken": "check FUSION_S3_SESSION_TOKEN",
    "InvalidTokenId": "check FUSION_S3_SESSION_TOKEN",
    "RequestTimeTooSkewed": "check this machine's clock",
    "RequestTimeout": "the network is slow",
    "NoSuchUpload": "it lost an upload",
}


class _Absent(Broken):
    """No such key."""


class _Denied(Broken):
    """A refusal. To a caller who may not list, AWS also gives it for a key that does not exist."""


class _Unfinished(MinioException):
    """A multipart upload that was answered with 200 and no object."""


class _Client(Minio):
    def _complete_multipart_upload(self, *arguments: Any, **options: Any) -> CompleteMultipartUploadResult:
        """S3 sends 200 before it joins the parts, so a failure shows only in the body. Raising aborts the upload."""
        with suppress(ParseError):
            if (result := super()._complete_multipart_upload(*arguments, **options)).etag:
                return result
        raise _Unfinished


def connection(endpoint: S3Endpoint) -> dict[str, Any]:
    """The arguments that MinIO's client and its admin client share."""
    pool = urllib3.PoolManager(
        maxsize=32,
        timeout=urllib3.Timeout(connect=5, read=60),
        retries=urllib3.Retry(total=1, redirect=False, respect_retry_after_header=False),  # for a stale connection
        ssl_context=endpoint.tls,
    )
    scheme, _, address = endpoint.url.partition("://")
    return {"endpoint": address, "secure": scheme == "https", "region": endpoint.region, "http_client": pool}


def client_for(endpoint: S3Endpoint) -> Minio:
    return _Client(credentials=provider_for(endpoint), **connection(endpoint))


@contextmanager
def translated(endpoint: S3Endpoint, bucket: str) -> Iterator[None]:
    store = f"the store at {endpoint.url}"
    try:
        yield
    except S3Error as error:
        said = f"{error.code} for the bucket {endpoint.prefix}{bucket}"
        if error.code == "NoSuchKey":
            raise _Absent(f"{store} says {said}") from None
        if error.code == "AccessDenied":
            raise _Denied(f"{store} says {said}; check the policy of {endpoint.access_key}") from None
        if error.code in _FULL or error.response.status == 507:
            raise Broken(f"the store's disk is full ({endpoint.url} says {said})") from None
        if error.code in _NOT_YET or error.response.status in (429, *range(500, 600)):
            raise Unavailable(f"{store} says {said}; {_NOT_YET.get(error.code or '', error.message)}") from None
        raise Broken(f"{store} says {said}: {error.message}") from None
    except _Unfinished:
        raise Unavailable(f"{store} took the parts of an upload, and failed to join them") from None
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        # The whole error would quote the request, and so a digest.
        cause = getattr(error, "reason", None) or type(error).__name__
        raise Unavailable(f"{store} cannot be reached: {cause}") from None


class S3Store(Store):
    def __init__(self, endpoint: S3Endpoint) -> None:
        self._endpoint = endpoint
        self._prefix = endpoint.prefix
        self._client = client_for(endpoint)

    def put_file(self, bucket: Bucket, path: Path) -> str:
        digest = digest_of_file(path)
        with path.open("rb") as file:
            self._write(bucket, artifact_key(digest), file, path.stat().st_size)
        return digest

    def note_keys(self, bucket: Bucket, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        if after > prefix and not after.startswith(prefix):  # past every key; MinIO refuses to be asked
            return []
        with translated(self._endpoint, bucket):
            start = after if after.startswith(prefix) else None
            found = self._client.list_objects(self._prefix + bucket, prefix=prefix, start_after=start)
            return list(islice((item.object_name for item in found if item.object_name and not item.is_dir), limit))

    def _write(self, bucket: Bucket, key: str, data: BinaryIO, size: int) -> None:
        with translated(self._endpoint, bucket):
            self._client.put_object(self._prefix + bucket, key, data, size, part_size=_PART, num_parallel_uploads=1)

    def _read(self, bucket: Bucket, key: str) -> Iterator[bytes]:
        try:
            with translated(self._endpoint, bucket):
                response = self._client.get_object(self._prefix + bucket, key)
                try:
                    yield from response.stream(CHUNK)
                finally:
                    response.close()
                    response.release_conn()
        except _Absent:
            raise missing(bucket, key) from None
        except _Denied:
            raise MissingArtifact(f"{missing(bucket, key)}, or {self._endpoint.access_key} may not get it") from None

    def _size(self, bucket: Bucket, key: str) -> int | None:
        with suppress(_Absent, _Denied), translated(self._endpoint, bucket):
            return self._client.stat_object(self._prefix + bucket, key).size
        return None

    def _delete(self, bucket: Bucket, key: str) -> None:
        with suppress(_Absent), translated(self._endpoint, bucket):
            self._client.remove_object(self._prefix + bucket, key)
