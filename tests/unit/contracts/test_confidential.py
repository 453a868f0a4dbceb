import pytest

from fusion_agents.program.preset import Key, Launch, ModelAccess
from fusion_lead.storage.seal import Keys
from fusion_runtime.cluster.endpoints import NatsEndpoint


@pytest.mark.parametrize(
    "record",
    [
        ModelAccess(Key("API_KEY", "hunter2"), headers={"X-Key": "hunter2"}),
        Launch(env={"API_KEY": "hunter2"}),
        Keys(b"hunter2", b"hunter2"),
        NatsEndpoint(("nats://localhost",), "lead", "lead", "hunter2"),
    ],
)
def test_a_secret_is_not_printed_with_its_record(record):
    assert "hunter2" not in f"{record} {[record]!r}"
