"""Creates the streams, consumers, buckets and users. It deletes nothing, and is safe to repeat."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from minio import MinioAdmin
from minio.error import MinioAdminException

from fusion_contracts.errors import Broken, Unavailable
from fusion_contracts.messages import subjects
from fusion_contracts.names import ROLES, Role
from fusion_runtime.bus import LEASE, REPEAT_WINDOW
from fusion_runtime.bus.link import Link, Refused
from fusion_runtime.cluster import permissions, streams
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint
from fusion_runtime.store.credentials import provider_for
from fusion_runtime.store.s3 import client_for, connection, translated
from fusion_runtime.system.retry import within
from fusion_runtime.system.threads import in_thread

Pools = Mapping[Role, Iterable[str]]

_NANO = 10**9
_ABANDONED = 30 * 86400  # seconds; longer than any job may wait and run


async def provision(
    nats: NatsEndpoint,
    s3: S3Endpoint,
    pools: Pools,
    *,
    users: Mapping[permissions.Service, str] = {},
    replicas: int | None = None,
    lease: float = LEASE,
    wait: float = 120,
) -> None:
    """Create the queues, the buckets and MinIO's users. `users` holds the secret key of each user to create."""
    await within(wait, lambda: provision_queues(nats, pools, replicas=replicas, lease=lease))
    await within(wait, lambda: in_thread(lambda: _buckets(s3)))
    await within(wait, lambda: in_thread(lambda: _users(s3, users)))


async def provision_queues(
    endpoint: NatsEndpoint, pools: Pools, *, replicas: int | None = None, lease: float = LEASE
) -> None:
    copies = {"num_replicas": replicas} if replicas else {}
    queue = {"retention": "workqueue", "duplicate_window": int(REPEAT_WINDOW * _NANO), "max_age": _ABANDONED * _NANO}
    logs = subjects.run_log("*")
    news = {"src": logs, "dest": streams.changed("{{wildcard(1)}}"), "headers_only": True}
    link = Link(endpoint)
    try:
        await _stream(link, streams.RUNS, {"subjects": [logs], "retention": "limits", "republish": news, **copies})
        await _stream(link, streams.RESULTS, {"subjects": [subjects.result(role) for role in ROLES], **queue, **copies})
        for role in ROLES:
            await _stream(link, streams.work_stream(role), {"subjects": [subjects.work(role, "*")], **queue, **copies})
            for subject in (subjects.result(role), *(subjects.work(role, pool) for pool in pools.get(role, ()))):
                await _consumer(link, subject, lease)
    finally:
        await link.close()


async def _stream(link: Link, name: str, ours: dict[str, Any]) -> None:
    """Create or update a stream. What else an operator has set on it, such as its size, is kept."""
    ours = {"name": name, "storage": "file", "discard": "new", **ours}
    try:
        existing = (await link.ask(f"$JS.API.STREAM.INFO.{name}"))["config"]
    except Refused as error:
        if error.code != streams.NO_STREAM:
            raise
        await link.ask(f"$JS.API.STREAM.CREATE.{name}", msgspec.json.encode(ours))
    else:
        if existing != existing | ours:
            await link.ask(f"$JS.API.STREAM.UPDATE.{name}", msgspec.json.encode(existing | ours))


async def _consumer(link: Link, subject: str, lease: float) -> None:
    stream, name = streams.queue_of(subject)
    config = {
        "durable_name": name,
        "filter_subject": subject,
        "ack_policy": "explicit",
        "ack_wait": int(lease * _NANO),
        "max_deliver": -1,  # past this limit a message would just stay; workers count deliveries themselves
        "max_ack_pending": 100_000,  # shared by all replicas
        "max_waiting": 10_000,
    }
    request = msgspec.json.encode({"stream_name": stream, "config": config})
    await link.ask(f"$JS.API.CONSUMER.DURABLE.CREATE.{stream}.{name}", request)


def _buckets(endpoint: S3Endpoint) -> None:
    client = client_for(endpoint)
    for bucket in permissions.BUCKETS:
        name = endpoint.prefix + bucket
        try:
            with translated(endpoint, bucket):
                client.make_bucket(bucket_name=name)
        except Unavailable:
            raise
        except Broken as refusal:
            # It exists already, perhaps made by someone who alone may make buckets.
            try:
                with translated(endpoint, bucket):
                    next(iter(client.list_objects(bucket_name=name, prefix="absent/")), None)
            except Broken:
                raise refusal from None


def _users(endpoint: S3Endpoint, secrets: Mapping[permissions.Service, str]) -> None:
    """Create each service's user and policy, through MinIO's admin API, which other stores lack."""
    admin = MinioAdmin(credentials=provider_for(endpoint), **connection(endpoint))
    for service, secret in secrets.items():
        name = permissions.s3_user(service)
        with translated(endpoint, ""):
            try:
                admin.policy_add(policy_name=name, policy=permissions.s3_policy(service, endpoint.prefix))
                admin.user_add(access_key=name, secret_key=secret)
                admin.policy_set(policy_name=name, user=name)
            except MinioAdminException as error:
                if "Status: 503" in str(error):
                    raise Unavailable(f"MinIO at {endpoint.url} is still starting") from None
                advice = "--s3-users needs MinIO and its administrator; elsewhere, use `--print SERVICE`"
                raise Broken(f"the user {name} could not be made: {error}. {advice}") from None
