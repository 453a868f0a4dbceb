"""Who is at the browser, and whether a request really comes from our page."""

import hashlib
import hmac
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from fastapi import Request, Response

from fusion_contracts.api.http import TooLarge, Unauthenticated
from fusion_contracts.errors import Forbidden

SESSION_SECONDS = 12 * 3600
_LOGIN_SECONDS = 600
_FORM_BYTES = 512 * 1024  # the longest request for changes, at nine bytes a character


class Sessions:
    """Cookies that hold a session's ticket, encrypted. A browser sends them to every port, and the API takes none."""

    def __init__(self, secret: bytes, *earlier: bytes) -> None:
        secrets = secret, *earlier
        self._fernet, self._attempts = _fernet(secrets, b"review cookie"), _fernet(secrets, b"login cookie")
        self._form_keys = [hmac.digest(each, b"review form", "sha256") for each in secrets]

    def start(self, request: Request, response: Response, ticket: str, *, secure: bool = False) -> None:
        value = self._fernet.encrypt(ticket.encode()).decode().rstrip("=")
        secure |= request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(_name(request), value, SESSION_SECONDS, httponly=True, samesite="strict", secure=secure)

    def end(self, request: Request, response: Response) -> None:
        response.delete_cookie(_name(request), httponly=True, samesite="strict")

    def token(self, request: Request) -> str:
        value = request.cookies.get(_name(request), "")
        try:
            return self._fernet.decrypt(value + "=" * (-len(value) % 4), ttl=SESSION_SECONDS).decode()
        except (InvalidToken, ValueError):
            raise Unauthenticated("You are signed out.") from None

    def proof(self, request: Request) -> str:
        """What our forms carry. Only a page served to this session can know it."""
        return _proof(self._form_keys[0], request)

    def check_proof(self, request: Request, form: dict[str, str]) -> None:
        sent = form.get("proof", "").encode()
        if not any(hmac.compare_digest(sent, _proof(key, request).encode()) for key in self._form_keys):
            raise Forbidden("This form is not from your session, so nothing was done. Reload the page and try again.")

    def carry(self, request: Request, response: Response, attempt: str, *, secure: bool) -> None:
        """Have the browser keep a login. It is `lax`, since the browser comes back from the issuer's site."""
        value = self._attempts.encrypt(attempt.encode()).decode().rstrip("=")
        name = f"{_name(request)}-login"
        response.set_cookie(name, value, _LOGIN_SECONDS, httponly=True, samesite="lax", secure=secure)

    def carried(self, request: Request) -> str:
        value = request.cookies.get(f"{_name(request)}-login", "")
        try:
            return self._attempts.decrypt(value + "=" * (-len(value) % 4), ttl=_LOGIN_SECONDS).decode()
        except (InvalidToken, ValueError):
            return ""

    def drop_carried(self, request: Request, response: Response) -> None:
        response.delete_cookie(f"{_name(request)}-login", httponly=True)


def _fernet(secrets: Sequence[bytes], purpose: bytes) -> MultiFernet:
    return MultiFernet([Fernet(urlsafe_b64encode(hmac.digest(secret, purpose, "sha256"))) for secret in secrets])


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
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _FORM_BYTES:
            raise TooLarge(f"The form holds more than {_FORM_BYTES // 1024} KiB. Shorten it.")
    return dict(parse_qsl(body.decode(errors="replace")))
