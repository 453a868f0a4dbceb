"""TLS to a real NATS and a real MinIO, under a certificate made here."""

import asyncio

import pytest

from fusion_cli.local.servers import Credentials, Servers
from fusion_contracts.errors import Broken, Unavailable
from fusion_contracts.messages import subjects
from fusion_contracts.settings.config import Config
from fusion_runtime.bus.jetstream import JetStreamBus
from fusion_runtime.cluster.endpoints import NatsEndpoint, S3Endpoint
from fusion_runtime.process.provision import provision
from fusion_runtime.store.s3 import S3Store
from support.servers import loopback_certificate, minio_program, nats_program, process


async def first_append(variables):
    bus = JetStreamBus(NatsEndpoint.read(variables, "lead"))
    try:
        return await bus.append(subjects.run_log("abc"), b"step", after=0)
    finally:
        await bus.close()


def test_services_reach_servers_that_they_trust_and_no_others(tmp_path):
    (folder := tmp_path / "minio-certs").mkdir()
    cert, key = str(folder / "public.crt"), str(folder / "private.key")
    loopback_certificate(cert, key)
    servers = Servers(tmp_path, Credentials.new())

    def variables(user, trusting=True):
        urls = {
            "FUSION_NATS_URL": f"tls://127.0.0.1:{servers.nats_port}",
            "FUSION_S3_URL": f"https://127.0.0.1:{servers.s3_port}",
        }
        trust = {"FUSION_NATS_CA": cert, "FUSION_S3_CA": cert, "FUSION_NATS_CERT": cert, "FUSION_NATS_KEY": key}
        return servers.variables(user) | urls | (trust if trusting else {})

    mutual = f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}\n'
    with process(tmp_path, *servers.minio(minio_program())), process(tmp_path, *servers.nats(nats_program(), mutual)):
        endpoints = [kind.read(variables("provision"), "provision") for kind in (NatsEndpoint, S3Endpoint)]
        for _ in range(2):  # it is safe to repeat
            asyncio.run(provision(*endpoints, Config().pools(), users={"lead": servers.credentials.s3["lead"]}))
        store = S3Store(S3Endpoint.read(variables("lead"), "lead"))
        assert store.get("trees", store.put("trees", b"tree")) == b"tree"
        assert asyncio.run(first_append(variables("lead"))) == 1

        with pytest.raises(Unavailable, match="certificate"):
            asyncio.run(first_append(variables("lead", trusting=False)))
        with pytest.raises(Broken, match=r"(?i)certificate"):
            S3Store(S3Endpoint.read(variables("lead", trusting=False), "lead")).put("trees", b"other")
