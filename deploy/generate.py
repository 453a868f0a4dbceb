"""Writes the files that the chart and Compose take from the permissions: `python deploy/generate.py`."""

from pathlib import Path

import yaml

from fusion_contracts.names import ROLES
from fusion_runtime.cluster import permissions, streams

FILES = Path(__file__).parent / "helm" / "files"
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
    return {"access.yaml": NOTICE + yaml.safe_dump(names), "nats.conf": NOTICE + "\n".join(server)}


if __name__ == "__main__":
    for name, text in generated().items():
        (FILES / name).write_text(text)
