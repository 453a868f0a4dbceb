"""The sessions that are open. Each is a note in the store, so signing out ends it on every replica."""

import hashlib
import hmac
import secrets
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import Any

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from fusion_contracts.api.http import Unauthenticated
from fusion_contracts.errors import Unavailable
from fusion_runtime.store import Store

_ROOT = "sessions/v1/"
_PAUSE = 1.0  # seconds between tries to end a session
_SWEPT = 20  # expired notes that each new session removes


class Credential(msgspec.Struct, frozen=True):
    """What a person signed in with: a bearer token, or the claims of a login at the issuer."""

    token: str = ""
    claims: dict[str, Any] | None = None


class SignedIn:
    """Sessions by ticket, which is `EXPIRY-SECRET`. A note is encrypted under it, and the store never sees it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ending: set[str] = set()  # sessions that were signed out of while the store was away

    def add(self, credential: Credential, seconds: float) -> str:
        now = time.time()
        ticket = f"{int(now + seconds):012d}-{secrets.token_hex(32)}"
        self._store.write_note("records", _key(ticket), _fernet(ticket).encrypt(msgspec.json.encode(credential)))
        for key in self._store.note_keys("records", _ROOT, limit=_SWEPT):  # the soonest to expire come first
            if key < _now():
                self._store.remove_note("records", key)
        return ticket

    def find(self, ticket: str) -> Credential:
        key = _key(ticket)
        note = self._store.read_note("records", key) if key >= _now() and key not in self._ending else None
        try:
            return msgspec.json.decode(_fernet(ticket).decrypt(note or b""), type=Credential)
        except InvalidToken:
            expired = ticket and key < _now()
            raise Unauthenticated("Your session has expired." if expired else "You are signed out.") from None

    def remove(self, ticket: str) -> None:
        """End a session. If the store is away, it ends on this replica at once, and on the others when that is back."""
        key = _key(ticket)
        try:
            self._store.remove_note("records", key)
        except Unavailable:
            self._ending.add(key)
            threading.Thread(target=self._remove_later, args=(key,), daemon=True).start()

    def _remove_later(self, key: str) -> None:
        while key >= _now():
            time.sleep(_PAUSE)
            with suppress(Unavailable):
                self._store.remove_note("records", key)
                break
        self._ending.discard(key)


def _now() -> str:
    return f"{_ROOT}{int(time.time()):012d}"


def _key(ticket: str) -> str:
    expiry = ticket.partition("-")[0]
    return f"{_ROOT}{expiry}-{hashlib.sha256(ticket.encode()).hexdigest()}"


def _fernet(ticket: str) -> Fernet:
    return Fernet(urlsafe_b64encode(hmac.digest(ticket.encode(), b"session", "sha256")))
