"""NATS and MinIO on loopback, with credentials for each service."""

import json
import os
import random
import secrets
import shutil
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from fusion_contracts.errors import BadInput
from fusion_runtime.cluster import permissions
from fusion_runtime.cluster.streams import MAX_PAYLOAD
from fusion_runtime.system.files import replacing

LOOPBACK = "127.0.0.1"

_PROGRAMS = {
    "nats-server": ("FUSION_NATS_SERVER", "`apt install nats-server` or `brew install nats-server`"),
    "minio": ("FUSION_MINIO", "`conda install -c conda-forge minio-server` or `brew install minio`"),
}
_given_ports: set[int] = set()


def find_servers(environ: Mapping[str, str]) -> dict[str, str]:
    """Each server's program, by its usual name."""
    path = os.pathsep.join([environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"])
    found, lacking = {}, []
    for program, (variable, install) in _PROGRAMS.items():
        if where := shutil.which(environ.get(variable) or program, path=path):
            found[program] = str(Path(where).absolute())
        elif environ.get(variable):
            lacking.append(f"{variable} names {environ[variable]}, which is not a program.")
        else:
            lacking.append(f"{program} was not found. Install it with {install}, or set {variable} to its path.")
    if lacking:
        raise BadInput("\n".join(lacking))
    return found


def free_port() -> int:
    """A free port below the range that the system hands out, so that it is still free when its server restarts."""
    for port in random.SystemRandom().sample(range(12000, 32000), 1000):
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            if port not in _given_ports:
                _given_ports.add(port)
                return port
    raise BadInput(f"no port is free on {LOOPBACK}")


def _password() -> str:
    return "f" + secrets.token_hex(19)  # NATS would read one that starts with a digit as a number


class Credentials(msgspec.Struct, frozen=True):
    format: int
    token: str
    nats: dict[str, str]
    s3: dict[str, str]  # the provisioner's is MinIO's root password

    @classmethod
    def new(cls) -> "Credentials":
        nats, s3 = ({user: _password() for user in permissions.NATS_USERS} for _ in range(2))
        return cls(1, _password(), nats, s3)

    @classmethod
    def kept(cls, path: Path) -> "Credentials":
        if not path.exists():
            with replacing(path, 0o600) as file:
                file.write(msgspec.json.encode(cls.new()))
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadInput(f"{path} cannot be read: {error}. Remove it, and new credentials are made.") from None


class Servers(Struct, frozen=True):
    folder: Path
    credentials: Credentials
    nats_port: int = field(default_factory=free_port)
    s3_port: int = field(default_factory=free_port)

    def nats(self, program: str, more_settings: str = "") -> tuple[list[str], dict[str, str]]:
        """The command and its variables."""
        settings = self.folder / "nats-server.conf"
        settings.write_text(
            f"listen: {LOOPBACK}:{self.nats_port}\n"
            f"max_payload: {MAX_PAYLOAD}\n"
            f"jetstream {{ store_dir: {json.dumps(str(self.folder / 'nats'), ensure_ascii=False)} }}\n"
            f"{permissions.nats_accounts()}{more_settings}"
        )
        passwords = {permissions.nats_password_variable(user): word for user, word in self.credentials.nats.items()}
        return [program, "--config", str(settings)], passwords

    def minio(self, program: str) -> tuple[list[str], dict[str, str]]:
        address, certificates = f"{LOOPBACK}:{self.s3_port}", str(self.folder / "minio-certs")
        # Run in `folder`, since MinIO reads braces in a path as a pattern.
        command = [program, "server", "minio", "--quiet", "--address", address, "--certs-dir", certificates]
        return command, {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": permissions.s3_user(permissions.PROVISIONER),
            "MINIO_ROOT_PASSWORD": self.credentials.s3[permissions.PROVISIONER],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }

    def variables(self, user: str) -> dict[str, str]:
        """What a service, or the provisioner, needs to reach both."""
        return {
            "FUSION_NATS_URL": f"nats://{LOOPBACK}:{self.nats_port}",
            "FUSION_NATS_PASSWORD": self.credentials.nats[user],
            "FUSION_S3_URL": f"http://{LOOPBACK}:{self.s3_port}",
            "FUSION_S3_SECRET_KEY": self.credentials.s3[user],
        }
