"""With each worker's own credentials, the real NATS and MinIO refuse what is kept from its role.

The tables are written out here, and not taken from `access`, so that widening a permission fails a test.
"""

import asyncio
import io
import json
import secrets
from contextlib import asynccontextmanager

import nats
import pytest
from minio.error import S3Error

from fusion_contracts.errors import Unavailable
from fusion_contracts.messages import subjects
from fusion_contracts.names import ROLES
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.cluster import permissions, streams
from fusion_runtime.cluster.endpoints import NatsEndpoint
from fusion_runtime.store.s3 import S3Store, client_for
from support.servers import nats_as, s3_as

pytestmark = pytest.mark.anyio

GETS = {
    "candidate-runner": {"contracts", "trees"},
    "gate": {"contracts", "trees", "hidden", "evidence"},
    "judge": {"contracts", "packets"},
    "integrator": {"contracts", "trees", "briefs"},
}
PUTS = {
    "candidate-runner": {"trees", "transcripts"},
    "gate": {"hidden", "evidence"},
    "judge": {"verdicts"},
    "integrator": {"trees", "transcripts"},
}


def allowed(call, *args):
    try:
        call(*args)
    except S3Error as error:
        assert error.code == "AccessDenied"
        return False
    return True


class Raw:
    """Plain S3 calls, so that it is the server which refuses."""

    def __init__(self, servers, user):
        self.client = client_for(s3_as(servers, user))

    def get(self, bucket, key):
        self.client.get_object(f"fusion-{bucket}", key).read()

    def put(self, bucket, key):
        self.client.put_object(f"fusion-{bucket}", key, io.BytesIO(b""), 0)

    def remove(self, bucket, key):
        self.client.remove_object(f"fusion-{bucket}", key)

    def list(self, bucket, prefix):
        list(self.client.list_objects(f"fusion-{bucket}", prefix))


@pytest.fixture(scope="module")
def key(servers):
    """An artifact that every bucket has."""
    lead = S3Store(s3_as(servers, "lead"))
    return [lead.put(bucket, b"kept") for bucket in permissions.BUCKETS][-1].replace(":", "/")


@pytest.mark.parametrize("role", ROLES)
def test_a_worker_gets_and_puts_only_in_its_buckets_and_lists_and_deletes_nothing(servers, key, role):
    worker = Raw(servers, role)

    def buckets(call, name):
        return {bucket for bucket in permissions.BUCKETS if allowed(call, bucket, name)}

    assert buckets(worker.get, key) == GETS[role]
    assert buckets(worker.put, "sha256/" + "0" * 64) == PUTS[role]
    assert buckets(worker.put, "catalog/v1/runs/x") == set()
    assert buckets(worker.remove, key) == set()
    assert buckets(worker.list, "") == buckets(worker.list, "sha256/") == buckets(worker.list, f"{role}/") == set()


@pytest.mark.parametrize("role", ROLES)
def test_a_worker_keeps_and_recalls_only_its_own_roles_results(servers, role):
    worker, lead = Raw(servers, role), Raw(servers, "lead")
    for other in ROLES:
        lead.put("results", f"{other}/job")
    assert [other for other in ROLES if allowed(worker.get, "results", f"{other}/job")] == [role]
    assert [other for other in ROLES if allowed(worker.put, "results", f"{other}/job")] == [role]


@asynccontextmanager
async def logged_in(servers, user):
    """A plain client, and the errors that the server sends it."""
    endpoint, errors = nats_as(servers, user), asyncio.Queue()
    options = {"inbox_prefix": permissions.inbox(user), "error_cb": errors.put, "allow_reconnect": False}
    client = await nats.connect(endpoint.urls[0], user=user, password=endpoint.password, **options)
    try:
        yield client, errors
    finally:
        await client.close()


async def refusal(errors):
    return str(await asyncio.wait_for(errors.get(), 30))


@pytest.mark.parametrize("role", ROLES)
async def test_a_worker_cannot_send_as_another_role_or_as_the_lead_or_ask_for_what_is_theirs(servers, role):
    own, others = streams.work_stream(role), [other for other in ROLES if other != role]
    forbidden = [
        *(subjects.result(other) for other in others),
        *(subjects.work(anyone, "default") for anyone in ROLES),
        *(streams.pull_subject(streams.work_stream(other), "default") for other in others),
        *(f"$JS.ACK.{streams.work_stream(other)}.default.1.1.1.1.0" for other in others),
        streams.pull_subject(streams.RESULTS, role),
        subjects.CONTROL,
        subjects.run_log("abc"),
        streams.LOG_READ,
        streams.imported(streams.LOG_READ),
        f"$JS.API.DIRECT.GET.{streams.RUNS}",
        f"$JS.API.CONSUMER.CREATE.{streams.RUNS}",
        *(f"$JS.API.STREAM.{verb}.{own}" for verb in ("MSG.GET", "PURGE", "DELETE", "UPDATE")),
    ]
    async with logged_in(servers, role) as (client, errors):
        for subject in forbidden:
            await client.publish(subject, b"{}", client.new_inbox())
            assert f'permissions violation for publish to "{subject}"'.lower() in await refusal(errors)


@pytest.mark.parametrize("role", ROLES)
async def test_a_worker_cannot_listen_to_logs_jobs_results_or_the_inboxes_of_others(servers, role):
    forbidden = [
        ">",
        subjects.run_log("*"),
        streams.changed(subjects.run_log("*")),
        *(subjects.result(anyone) for anyone in ROLES),
        *(subjects.work(anyone, "*") for anyone in ROLES),
        *(f"{permissions.inbox(other)}.>" for other in permissions.NATS_USERS if other != role),
    ]
    async with logged_in(servers, role) as (client, errors):
        for subject in forbidden:
            await client.subscribe(subject)
            assert f'permissions violation for subscription to "{subject}"'.lower() in await refusal(errors)


@pytest.mark.parametrize("role", ROLES)
async def test_the_answer_to_a_workers_request_lands_in_no_log_and_in_no_other_roles_results(servers, role):
    lead, log = JetStreamBus(nats_as(servers, "lead")), subjects.run_log(secrets.token_hex(6))
    other = next(other for other in ROLES if other != role)
    try:
        async with logged_in(servers, role) as (client, _):
            for reply in (log, subjects.result(other)):
                await client.publish(subjects.result(role), b"mine", reply)
            assert json.loads((await client.request(subjects.result(role), b"mine", 30)).data)["stream"]
        for _ in range(3):
            await (await lead.take(subjects.result(role), 30)).ack()
        assert await lead.take(subjects.result(other), 0.2) is None
        assert await lead.read(log) == []
    finally:
        await lead.close()


async def test_one_services_password_does_not_log_in_as_another(servers):
    bus = JetStreamBus(NatsEndpoint.read(servers.variables("judge"), "lead"))
    try:
        with pytest.raises(Unavailable, match="refuses the user lead; check FUSION_NATS_PASSWORD"):
            await bus.read(subjects.run_log("abc"))
    finally:
        await bus.close()
