"""Who is at the browser, and whether a request really comes from our page."""

import hashlib
import hmac
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from fastapi import Request, Response

from fusion_contracts.errors import Forbidden
from fusion_lead.api import bodies

SESSION_SECONDS = 12 * 3600
_LOGIN_SECONDS = 600
_FORM_BYTES = 512 * 1024  # the longest request for changes, at nine bytes a character


class Cookie:
    """A cookie that holds a text, encrypted. A browser sends it to every port, and the API takes none."""

    def __init__(self, secrets: Sequence[bytes], suffix: str, seconds: int, samesite: Literal["strict", "lax"]) -> None:
        keys = (hmac.digest(secret, f"review cookie{suffix}".encode(), "sha256") for secret in secrets)
        self._fernet = MultiFernet([Fernet(urlsafe_b64encode(key)) for key in keys])
        self._suffix, self._seconds, self._samesite = suffix, seconds, samesite

    def write(self, request: Request, response: Response, text: str, *, secure: bool = False) -> None:
        name, value = _name(request) + self._suffix, self._fernet.encrypt(text.encode()).decode().rstrip("=")
        secure |= request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(name, value, self._seconds, httponly=True, samesite=self._samesite, secure=secure)

    def read(self, request: Request) -> str:
        """Its text, or nothing if it is absent, has expired or is not ours."""
        value = request.cookies.get(_name(request) + self._suffix, "")
        try:
            return self._fernet.decrypt(value + "=" * (-len(value) % 4), ttl=self._seconds).decode()
        except (InvalidToken, ValueError):
            return ""

    def drop(self, request: Request, response: Response) -> None:
        response.delete_cookie(_name(request) + self._suffix, httponly=True, samesite=self._samesite)


class Sessions:
    def __init__(self, *secrets: bytes) -> None:
        self.ticket = Cookie(secrets, "", SESSION_SECONDS, "strict")
        self.login = Cookie(secrets, "-login", _LOGIN_SECONDS, "lax")  # the browser comes back from the issuer's site
        self._form_keys = [hmac.digest(each, b"review form", "sha256") for each in secrets]

    def proof(self, request: Request) -> str:
        """What our forms carry. Only a page served to this session can know it."""
        return _proof(self._form_keys[0], request)

    def check_proof(self, request: Request, form: dict[str, str]) -> None:
        sent = form.get("proof", "").encode()
        if not any(hmac.compare_digest(sent, _proof(key, request).encode()) for key in self._form_keys):
            raise Forbidden("This form is not from your session, so nothing was done. Reload the page and try again.")


def _proof(key: bytes, request: Request) -> str:
    return hmac.new(key, request.cookies.get(_name(request), "").encode(), "sha256").hexdigest()


def _name(request: Request) -> str:
    """The cookie's name. Cookies ignore ports, and two leads on one host must not share one."""
    return "fusion-" + hashlib.sha256(request.headers.get("host", "").encode()).hexdigest()[:8]


def from_elsewhere(request: Request) -> bool:
    """Whether another origin sent this. The cookie's `same-site` rule lets other ports by."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    try:
        return origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        return True


async def read_form(request: Request) -> dict[str, str]:
    if from_elsewhere(request):
        raise Forbidden("This request came from another site, so nothing was done. Use the review page itself.")
    body = b"".join([chunk async for chunk in bodies.chunks(request, _FORM_BYTES, "Shorten what you wrote.")])
    return dict(parse_qsl(body.decode(errors="replace")))
