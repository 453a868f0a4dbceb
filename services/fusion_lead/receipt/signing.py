"""DSSE with one Ed25519 key."""

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from fusion_contracts.log.receipt import PAYLOAD_TYPE, Envelope, Signature
from fusion_contracts.names import digest_of


def sign(payload: bytes, seed: bytes) -> tuple[bytes, bytes]:
    """The envelope, and the public key as PEM."""
    key = Ed25519PrivateKey.from_private_bytes(seed)
    signature = key.sign(_signed_bytes(payload))
    return envelope_for(payload, signature, key.public_key()), pem_of(key.public_key())


def envelope_for(payload: bytes, signature: bytes, key: Ed25519PublicKey) -> bytes:
    return msgspec.json.encode(Envelope(PAYLOAD_TYPE, payload, [Signature(fingerprint(key), signature)])) + b"\n"


def signed_by(key: Ed25519PublicKey, payload: bytes, signature: bytes) -> bool:
    try:
        key.verify(signature, _signed_bytes(payload))
    except InvalidSignature:
        return False
    return True


def read_key(pem: bytes) -> Ed25519PublicKey | None:
    try:
        key = load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        return None
    return key if isinstance(key, Ed25519PublicKey) else None


def pem_of(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def fingerprint(key: Ed25519PublicKey) -> str:
    return digest_of(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))


def key_fingerprint(pem: bytes) -> str | None:
    """The fingerprint of a PEM file's key, or None if it holds no Ed25519 public key."""
    key = read_key(pem)
    return fingerprint(key) if key else None


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
