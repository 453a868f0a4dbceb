"""Writes what the chart and Compose take from the permissions and the version: `python deploy/generate.py`."""

import re
import tomllib
from pathlib import Path

import yaml

from fusion_contracts.names import ROLES
from fusion_runtime.cluster import permissions, streams

ROOT = Path(__file__).parents[1]
CHART = ROOT / "deploy" / "helm"
NOTICE = "# Written by deploy/generate.py from fusion_runtime/cluster/permissions.py. Change that, not this.\n"


def generated() -> dict[str, str]:
    names = {
        "account": permissions.ACCOUNT,
        "s3Administrator": permissions.s3_user(permissions.PROVISIONER),
        "natsPasswords": {user: permissions.nats_password_variable(user) for user in permissions.NATS_USERS},
        "s3SecretKeys": {service: permissions.s3_secret_variable(service) for service in permissions.SERVICES},
        "streams": {role: streams.work_stream(role) for role in ROLES},
    }
    server = [
        f"max_payload: {streams.MAX_PAYLOAD}",
        "jetstream {",
        "  sync_interval: always",  # or a power cut could lose steps that were acknowledged
        "}",
        permissions.nats_accounts(),
    ]
    return {
        "Chart.yaml": _with_version((CHART / "Chart.yaml").read_text()),
        "files/access.yaml": NOTICE + yaml.safe_dump(names),
        "files/nats.conf": NOTICE + "\n".join(server),
    }


def _with_version(chart: str) -> str:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    return re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {version}", chart)


if __name__ == "__main__":
    for name, text in generated().items():
        (CHART / name).write_text(text)
