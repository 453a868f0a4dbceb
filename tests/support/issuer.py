"""An OpenID Connect issuer on loopback, with real keys."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "fusion"
NEW_KEY = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "PS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


class LoopbackIssuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pages)
        self.url = self.calls_itself = f"http://127.0.0.1:{self.server_port}"
        self.keys = {}
        self.key_fetches = 0
        self.down = False
        self.add_key("first")

    def add_key(self, name, algorithm="ES256"):
        self.keys[name] = algorithm, NEW_KEY[algorithm]()

    def key_set(self):
        return [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, (algorithm, key) in self.keys.items()
        ]

    def claims(self, **changes):
        """A claim set to None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "exp": time.time() + 600, "sub": "reviewer-7"}
        claims = usual | {"roles": ["read"], "projects": ["payments"]} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key="first", **changes):
        algorithm, private = self.keys[key]
        return jwt.encode(self.claims(**changes), private, algorithm, {"kid": key})


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        issuer.key_fetches += self.path == "/keys"
        pages = {
            "/.well-known/openid-configuration": {"issuer": issuer.calls_itself, "jwks_uri": issuer.url + "/keys"},
            "/keys": {"keys": issuer.key_set()},
        }
        self.send_response(503 if issuer.down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(pages[self.path]).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_issuer():
    with LoopbackIssuer() as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()
