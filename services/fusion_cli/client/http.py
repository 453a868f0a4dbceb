"""HTTP to a lead: retries, and its problems raised as the errors that they were."""

import re
import ssl
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

import httpx2
import msgspec

from fusion_contracts.api.http import KEEP_ALIVE_SECONDS, PROBLEMS, Problem, TooLarge
from fusion_contracts.errors import BadInput, Broken, FusionError, Unavailable
from fusion_contracts.text import one_line
from fusion_runtime.system.retry import retry_async

T = TypeVar("T")

PATIENCE_SECONDS = 300.0  # for a lead that has answered before, and may be restarting
STREAM_TIMEOUT = httpx2.Timeout(4 * KEEP_ALIVE_SECONDS, connect=10)

_ERRORS = {kind: error for error, (_, kind) in PROBLEMS.items()}
_CHECK = "Check --server or FUSION_SERVER, and that the lead is running (`fusion up` starts one)."


class Connection:
    def __init__(self, url: str, token: str | None, patience: float = PATIENCE_SECONDS) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        # Plain HTTP needs no authorities, and they are slow to load.
        trust = address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        timeout = httpx2.Timeout(300, connect=10)
        self.http = httpx2.AsyncClient(base_url=self.url, headers=_bearer(token), timeout=timeout, verify=trust)
        self._patience = patience
        self._reached = False
        self._lost_at: float | None = None
        self._pause = 0.0

    async def call(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = True,
        content: bytes | Callable[[], AsyncIterator[bytes]] | None = None,
        **options: Any,
    ) -> httpx2.Response:
        """The lead's answer. A request that is not `repeatable` is sent again only if it cannot have arrived."""

        async def send() -> httpx2.Response:
            body = content() if callable(content) else content
            response = await self.http.request(method, path, content=body, **options)
            await self.check(response)
            self.recovered()
            return response

        def policy(error: Exception) -> float | None:
            if not isinstance(error, httpx2.RequestError | Unavailable):
                return None
            if self._reached and not repeatable and not isinstance(error, httpx2.ConnectError):
                raise Unavailable(
                    f"{self.url} did not confirm that: {_cause(error)}. `fusion show` tells whether it was done."
                ) from error
            return self.pause_after(error)

        return await retry_async(send, policy)

    async def check(self, response: httpx2.Response) -> None:
        """Raise what the answer stands for, unless it is a success."""
        if response.is_success or (response.request.method == "HEAD" and response.is_client_error):
            self._reached = True
            return
        try:
            problem = msgspec.json.decode(await response.aread(), type=Problem)
        except (msgspec.DecodeError, UnicodeError):
            problem = None
        if problem is None or not problem.type.startswith("urn:fusion:"):
            raise self._stranger(response)
        self._reached = True
        raise error_of(problem)

    def _stranger(self, response: httpx2.Response) -> FusionError:
        """An answer from a proxy, or from some other server."""
        said = f"HTTP {response.status_code} {response.reason_phrase}"
        if response.status_code in (429, 502, 503, 504):
            return Unavailable(said)
        if response.status_code == 413:
            return TooLarge(f"A proxy before {self.url} answered {said}. Ask the operator to raise its limit.")
        if response.has_redirect_location:
            return BadInput(f"{self.url} redirects to {response.headers['location']}. Give the lead's own address.")
        if response.is_server_error:
            return Broken(f"{self.url} answered {said}. Its log may have the cause.")
        return BadInput(f"{self.url} answered {said}, which no Fusion lead of this version would. {_CHECK}")

    def decode(self, data: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadInput(f"{self.url} does not answer as a Fusion lead does ({error}). {_CHECK}") from error

    def pause_after(self, error: Exception) -> float:
        """Seconds before another try. It raises to give up: an address that never answered is the user's to fix."""
        if not self._reached:
            raise BadInput(f"Cannot reach the lead at {self.url}: {_cause(error)}. {_CHECK}") from error
        if self._lost_at is None:
            self._lost_at = time.monotonic()
        if time.monotonic() - self._lost_at >= self._patience:
            raise Unavailable(
                f"The lead at {self.url} has been away for {self._patience:g} s: {_cause(error)}. "
                "Its runs go on when it is back, and `fusion watch` follows one."
            ) from error
        self._pause = min(5.0, 2 * self._pause or 0.1)
        return self._pause

    def recovered(self) -> None:
        self._lost_at, self._pause = None, 0.0


def error_of(problem: Problem) -> FusionError:
    return _ERRORS.get(problem.type, Broken if problem.status >= 500 else BadInput)(problem.detail)


def _address(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url)
        if address.scheme in ("http", "https") and address.host and 0 < (address.port or 80) < 65536:
            return address.copy_with(query=None, fragment=None)
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise BadInput(
        f"{url!r} is not a lead's address. Give --server or FUSION_SERVER as https://HOST or http://HOST:PORT."
    )


def _bearer(token: str | None) -> dict[str, str]:
    token = (token or "").strip()
    if not re.fullmatch(r"[ -~]*", token):
        raise BadInput("FUSION_TOKEN holds a line break or a character that is not ASCII. Set it to the token alone.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _cause(error: BaseException) -> str:
    """The operating system's own words, which the layers above it blur."""
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, BaseExceptionGroup):
            link = link.exceptions[0]
        if isinstance(link, ConnectionRefusedError):
            return "connection refused"
        link = link.__cause__ or link.__context__
    if isinstance(error, httpx2.TimeoutException):
        return "no answer in time"
    return one_line(str(error)).rstrip(".") or "the connection was closed"
