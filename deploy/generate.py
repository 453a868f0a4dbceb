"""Writes the files that the chart and Compose take from `fusion_runtime.access`: `python deploy/generate.py`."""

from pathlib import Path

import yaml

from fusion_contracts.names import ROLES
from fusion_runtime import access
from fusion_runtime.bus import streams

FILES = Path(__file__).parent / "helm" / "files"
NOTICE = "# Written by deploy/generate.py from fusion_runtime/access.py. Change that, not this.\n"


def generated() -> dict[str, str]:
    names = {
        "account": access.ACCOUNT,
        "s3Administrator": access.s3_user(access.PROVISIONER),
        "natsPasswords": {user: access.nats_password_variable(user) for user in access.NATS_USERS},
        "s3SecretKeys": {service: access.s3_secret_variable(service) for service in access.SERVICES},
        "streams": {role: streams.work_stream(role) for role in ROLES},
    }
    server = [
        f"max_payload: {streams.MAX_PAYLOAD}",
        "jetstream {",
        "  sync_interval: always",  # or a power cut could lose steps that were acknowledged
        "}",
        access.nats_accounts(),
    ]
    return {"access.yaml": NOTICE + yaml.safe_dump(names), "nats.conf": NOTICE + "\n".join(server)}


if __name__ == "__main__":
    for name, text in generated().items():
        (FILES / name).write_text(text)
