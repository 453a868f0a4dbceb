"""The lead's keys, and the encryption of a run's log.

Every step is encrypted under the run's secret, so the log joins no author to an entry, by content or by
order, until the step that ends the run publishes the secret.
"""

import hashlib
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fusion_contracts.confidential import Confidential
from fusion_contracts.errors import BadInput, CorruptArtifact, ForeignLog
from fusion_contracts.log.events import LOG_FORMAT, RULES, LogRecord, RunEnded, RunOpened, Step
from fusion_contracts.names import digest_of
from fusion_lead.rules.counting.draws import derive
from fusion_runtime.store import parsed

_NONCE = 12


class Keys(Confidential, frozen=True):
    seal: bytes
    signing: bytes
    earlier: tuple[bytes, ...] = ()  # seal keys that open, and seal nothing new

    @property
    def seals(self) -> tuple[bytes, ...]:
        """Every seal key, the present one first."""
        return self.seal, *self.earlier

    @classmethod
    def from_folder(cls, folder: Path) -> "Keys":
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(_key_file(folder / "seal"), _key_file(folder / "signing"))

    @classmethod
    def from_text(cls, seal: str, signing: str, earlier: str = "") -> "Keys":
        """`earlier` has commas between its keys."""
        listed = enumerate(filter(str.strip, earlier.split(",")), 1)
        others = tuple(_key(text, f"key {number} of FUSION_SEAL_KEYS_EARLIER") for number, text in listed)
        return cls(_key(seal, "the seal key"), _key(signing, "the signing key"), others)


def _key(text: str, name: str) -> bytes:
    """The key in a text. It means the same in a file and in a variable, so it can move from one to the other."""
    if len(text.strip()) < 32:
        raise BadInput(f"{name} needs 32 characters or more; `openssl rand -hex 32` makes one")
    return hashlib.sha256(text.strip().encode()).digest()


def _key_file(path: Path) -> bytes:
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(os.urandom(32).hex() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            try:
                path.hardlink_to(draft.name)
            except FileExistsError:  # another process was first, and its key stands
                return _key_file(path)
    return _key(path.read_text(), f"the key in {path}")


def seal_step(step: Step, *, run: str, index: int, secret: bytes, keys: Keys) -> bytes:
    record = LogRecord(
        format=LOG_FORMAT,
        step=_encrypt(_log_key(secret), zlib.compress(msgspec.json.encode(step), 1), f"{run}/{index}"),
        commitment=None if index else digest_of(secret),
        locked_secret=None if index else _encrypt(keys.seal, secret, run),
        secret=secret if any(isinstance(event, RunEnded) for event in step.events) else None,
    )
    return msgspec.json.encode(record)


def read_record(data: bytes, run: str) -> LogRecord:
    record = parsed(data, LogRecord, f"a record in the log of run {run}")
    if record.format > LOG_FORMAT:
        raise ForeignLog(f"run {run} was stored in log format {record.format} by a newer Fusion; upgrade to read it")
    return record


def find_secret(records: Sequence[LogRecord], run: str, keys: Keys | None) -> bytes:
    """The run's secret. An ended run needs no key, so losing the seal key loses only the runs under way."""
    secret = next((record.secret for record in records if record.secret), None)
    if secret is None and keys and records[0].locked_secret:
        secret = next(filter(None, (_decrypt(key, records[0].locked_secret, run) for key in keys.seals)), None)
    if secret is None:
        raise ForeignLog(
            f"run {run} is sealed with a key that this lead does not have; "
            "restore the seal key, or list it in FUSION_SEAL_KEYS_EARLIER"
        )
    if digest_of(secret) != records[0].commitment:
        raise CorruptArtifact(f"the secret of run {run} does not match the commitment in its first record")
    return secret


def open_step(record: LogRecord, *, run: str, index: int, secret: bytes) -> Step:
    plain = _decrypt(_log_key(secret), record.step, f"{run}/{index}")
    if plain is None:
        raise CorruptArtifact(f"record {index} in the log of run {run} was changed or moved")
    try:
        step = msgspec.json.decode(zlib.decompress(plain), type=Step)
    except (msgspec.DecodeError, zlib.error) as error:
        raise CorruptArtifact(f"record {index} in the log of run {run} cannot be read: {error}") from error
    if any(isinstance(event, RunOpened) and event.spec.rules > RULES for event in step.events):
        raise ForeignLog(f"run {run} is played by the rules of a newer Fusion; upgrade to read it")
    return step


def open_log(stored: Sequence[bytes], run: str) -> tuple[bytes, list[Step]]:
    """The secret and the steps of a run that has ended."""
    records = [read_record(data, run) for data in stored]
    if not any(record.secret for record in records):
        raise CorruptArtifact(f"the log of run {run} does not reach the step that unseals it")
    secret = find_secret(records, run, None)
    return secret, [open_step(record, run=run, index=index, secret=secret) for index, record in enumerate(records)]


def _log_key(secret: bytes) -> bytes:
    return bytes.fromhex(derive(secret, "log"))


def _encrypt(key: bytes, plain: bytes, place: str) -> bytes:
    nonce = os.urandom(_NONCE)
    return nonce + AESGCM(key).encrypt(nonce, plain, place.encode())


def _decrypt(key: bytes, sealed: bytes, place: str) -> bytes | None:
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE], sealed[_NONCE:], place.encode())
    except (InvalidTag, ValueError):
        return None
