"""Who may do what in NATS and S3. `fusion up`, Compose and Helm are all made from this one definition."""

import json
from typing import Any, Literal, get_args

from msgspec import Struct

from fusion_contracts.messages import subjects
from fusion_contracts.messages.subjects import Bucket
from fusion_contracts.names import ROLES, Role
from fusion_runtime.cluster import streams

Service = Literal["lead", "candidate-runner", "gate", "judge", "integrator"]
SERVICES: tuple[Service, ...] = ("lead", *ROLES)
PROVISIONER = "provision"
NATS_USERS = (PROVISIONER, *SERVICES)
ACCOUNT = "FUSION"  # the NATS account that holds the streams
BUCKETS: tuple[Bucket, ...] = get_args(Bucket)
BUCKET_PREFIX = "fusion-"


class BucketRights(Struct, frozen=True):
    """The buckets in which a role may get, and put, by digest. It may list and delete nothing."""

    read: tuple[Bucket, ...]
    write: tuple[Bucket, ...]


ARTIFACTS: dict[Role, BucketRights] = {
    "candidate-runner": BucketRights(read=("contracts", "trees"), write=("trees", "transcripts")),
    "gate": BucketRights(read=("contracts", "trees", "hidden", "evidence"), write=("hidden", "evidence")),
    "judge": BucketRights(read=("contracts", "packets"), write=("verdicts",)),
    "integrator": BucketRights(read=("contracts", "trees", "briefs"), write=("trees", "transcripts")),
}


def nats_password_variable(user: str) -> str:
    """Where the NATS server finds that user's password."""
    return f"FUSION_NATS_PASSWORD_{_upper(user)}"


def s3_secret_variable(service: Service) -> str:
    """Where `fusion provision --s3-users` finds that service's secret key."""
    return f"FUSION_S3_SECRET_KEY_{_upper(service)}"


def s3_user(service: str) -> str:
    return f"fusion-{service}"


def inbox(service: str) -> str:
    return f"_INBOX_{service}"


def s3_policy(service: Service, prefix: str = BUCKET_PREFIX) -> dict[str, Any]:
    def allow(actions: list[str], resources: list[str]) -> dict[str, Any]:
        return {
            "Effect": "Allow",
            "Action": [f"s3:{action}" for action in actions],
            "Resource": [f"arn:aws:s3:::{prefix}{resource}" for resource in resources],
        }

    put = ["PutObject", "AbortMultipartUpload"]
    if service == "lead":
        statements = [
            allow(["GetObject", *put, "DeleteObject"], [f"{bucket}/*" for bucket in BUCKETS]),
            allow(["ListBucket"], list(BUCKETS)),
        ]
    else:
        statements = [
            allow(["GetObject"], [f"{bucket}/sha256/*" for bucket in ARTIFACTS[service].read]),
            allow(put, [f"{bucket}/sha256/*" for bucket in ARTIFACTS[service].write]),
            allow(["GetObject", "PutObject"], [f"results/{service}/*"]),
        ]
    return {"Version": "2012-10-17", "Statement": statements}


def nats_accounts() -> str:
    """The `accounts` block of nats-server.conf.

    An allow-list alone is not enough: the server answers a request on any reply subject that the client names, so a
    worker could have it write into a run's log. From an account of its own, a worker's replies stay in that account.
    """
    lead = _user(
        "lead",
        publish=[
            *(subjects.work(role, "*") for role in ROLES),
            subjects.CONTROL,
            subjects.run_log("*"),
            streams.LOG_READ,
            *_consuming(streams.RESULTS),
            # To put the jobs that wait in another order, and to take a cancelled run's out.
            *(subject for role in ROLES for subject in _consuming(streams.work_stream(role))),
        ],
        subscribe=[streams.changed(subjects.run_log("*"))],
    )
    provisioner = _user(
        PROVISIONER,
        publish=[
            *(f"$JS.API.STREAM.{verb}.*" for verb in ("CREATE", "UPDATE", "INFO")),
            *(f"$JS.API.CONSUMER.{verb}.>" for verb in ("DURABLE.CREATE", "INFO")),
        ],
        subscribe=[],
    )
    exports: list[dict[str, Any]] = [{"stream": subjects.CONTROL, "accounts": [_account(role) for role in ROLES]}]
    for role in ROLES:
        pull, *others = _requests(role)
        exports.append({"service": pull, "accounts": [_account(role)], "response_type": "stream"})
        exports += ({"service": subject, "accounts": [_account(role)]} for subject in others)
    lines = ["accounts {", f"  {ACCOUNT} {{", "    jetstream: enabled"]
    lines += [*_list("users", [provisioner, lead]), *_list("exports", [json.dumps(each) for each in exports]), "  }"]
    for role in ROLES:
        lines += _worker_account(role)
    return "\n".join([*lines, "}", ""])


def _worker_account(role: Role) -> list[str]:
    info = streams.info_subject(streams.work_stream(role), "*")
    imports: list[dict[str, Any]] = [{"stream": {"account": ACCOUNT, "subject": subjects.CONTROL}}]
    for subject in _requests(role):
        renamed = {"to": streams.imported(info)} if subject == info else {}
        imports.append({"service": {"account": ACCOUNT, "subject": subject}, **renamed})
    user = _user(role, publish=[*_requests(role), streams.imported(info)], subscribe=[subjects.CONTROL])
    return [
        f"  {_account(role)} {{",
        *_list("users", [user]),
        *_list("imports", [json.dumps(each) for each in imports]),
        "  }",
    ]


def _requests(role: Role) -> list[str]:
    """All that a worker may send: requests to its own queues, acknowledgements and its own role's results."""
    return [*_consuming(streams.work_stream(role)), subjects.result(role)]


def _consuming(stream: str) -> list[str]:
    # Servers from 2.14 may use the longer acknowledgement. Its length is spelled out so that it matches no other
    # stream's short one.
    acknowledgements = [f"$JS.ACK.{stream}.*.*.*.*.*.*", f"$JS.ACK.*.*.{stream}.*.*.*.*.*.>"]
    return [streams.pull_subject(stream, "*"), streams.info_subject(stream, "*"), *acknowledgements]


def _user(name: str, *, publish: list[str], subscribe: list[str]) -> str:
    return f"""{{
  user: "{name}"
  password: ${nats_password_variable(name)}
  permissions {{
    publish: {json.dumps(publish)}
    subscribe: {json.dumps([f"{inbox(name)}.>", *subscribe])}
  }}
}}"""


def _list(name: str, items: list[str]) -> list[str]:
    return [f"    {name}: [", *(f"      {line}" for item in items for line in item.splitlines()), "    ]"]


def _account(role: Role) -> str:
    return f"{ACCOUNT}_{_upper(role)}"


def _upper(name: str) -> str:
    return name.upper().replace("-", "_")
